// A line or bar chart in SVG. Pointing, touching and the arrow keys all read out a point's value.

import { html, replace, svg } from "./dom.js";
import { compact, number } from "./format.js";

const MARGIN = { top: 12, right: 6, bottom: 28, left: 42 };
const PIXELS_PER_TICK = 96;

export class Chart {
  #drawing = svg("svg", { "aria-hidden": "true" });
  #cursor = svg("g", { class: "cursor" });
  #tip = html("div", { class: "tip", "aria-live": "polite" });
  /** @type {ChartData} */
  #data = { name: "", points: [], ticks: [] };
  /** @type {number | undefined} */
  #index;
  #ceiling = 1;
  #width = 0;
  #height = 0;

  /** @param {string} id */
  constructor(id) {
    this.gradient = `${id}-fade`;
    this.element = html("div", { class: "chart", tabindex: 0, role: "group", "data-focus": "chart" }, this.#drawing, this.#tip);
    const { element } = this;
    element.addEventListener("pointermove", (event) => this.#point(this.#indexAt(event)));
    element.addEventListener("pointerdown", (event) => this.#point(this.#indexAt(event)));
    element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#point(undefined));
    // A tap only reads the value, since a finger cannot hover.
    element.addEventListener("pointerup", (event) => event.pointerType === "mouse" && event.button === 0 && this.#pick());
    element.addEventListener("focus", () => this.#point(this.#index ?? this.#data.points.length - 1));
    element.addEventListener("blur", () => this.#point(undefined));
    element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  /** @param {ChartData} data */
  show(data) {
    if (data.ticks[0] !== this.#data.ticks[0]) this.#index = undefined;
    this.#data = data;
    this.element.setAttribute("aria-label", `Chart of ${data.name.toLowerCase()}. The arrow keys read its values.`);
    this.element.classList.toggle("pickable", Boolean(data.onPick));
    this.#draw();
    return this.element;
  }

  get #slot() {
    const slots = this.#data.ticks.length;
    return (this.#width - MARGIN.left - MARGIN.right) / (this.#centred ? slots : slots - 1);
  }

  get #centred() {
    return this.#data.bars || this.#data.ticks.length < 2;
  }

  /** @param {number} index */
  #x(index) {
    return MARGIN.left + (index + (this.#centred ? 0.5 : 0)) * this.#slot;
  }

  /** @param {number} value */
  #y(value) {
    return MARGIN.top + (1 - value / this.#ceiling) * (this.#height - MARGIN.top - MARGIN.bottom);
  }

  /** @param {PointerEvent} event */
  #indexAt(event) {
    return Math.round((event.clientX - this.element.getBoundingClientRect().left - this.#x(0)) / this.#slot);
  }

  #draw() {
    if (!this.element.clientWidth) return;
    this.#width = this.element.clientWidth;
    this.#height = this.element.clientHeight;
    const highest = Math.max(1, ...this.#data.points.map((point) => Math.max(point.value, point.before?.value ?? 0)));
    const interval = roundInterval(highest / (this.#height > 220 ? 5 : 3));
    this.#ceiling = Math.ceil(highest / interval) * interval;
    replace(this.#drawing, ...this.#grid(interval), ...this.#ticks(), ...(this.#data.bars ? this.#bars() : this.#lines()), this.#cursor);
    this.#point(this.#index);
  }

  /** @param {number} interval */
  #grid(interval) {
    return Array.from({ length: this.#ceiling / interval + 1 }, (_, step) => {
      const y = Math.round(this.#y(step * interval)) + 0.5;
      return svg(
        "g",
        {},
        svg("line", { class: step ? "rule" : "rule zero", x1: MARGIN.left, x2: this.#width - MARGIN.right, y1: y, y2: y }),
        svg("text", { x: MARGIN.left - 10, y: y + 4, "text-anchor": "end" }, compact(step * interval)),
      );
    });
  }

  #ticks() {
    const { ticks } = this.#data;
    const least = Math.ceil(PIXELS_PER_TICK / this.#slot);
    // Strides that fall on round hours, and on the same weekday.
    const stride = [1, 2, 3, 4, 6, 7, 12, 14, 24, 30, 48, 60, 96, 120, 180, 240, 288, 360].find((round) => round >= least && (round % 7 > 0 || !ticks[0].includes(":"))) ?? least;
    return ticks.flatMap((tick, index) => {
      const x = this.#x(index);
      if (index % stride || x > this.#width - 20) return [];
      return svg("text", { x, y: this.#height - 6, "text-anchor": "middle" }, tick);
    });
  }

  #bars() {
    const width = Math.min(56, Math.max(1, this.#slot * 0.72));
    return this.#data.points.map(({ value, open }, index) => {
      const y = this.#y(value);
      const box = { x: this.#x(index) - width / 2, y, width, height: this.#y(0) - y, rx: Math.min(3, width / 3) };
      return svg("rect", { class: open ? "bar open" : "bar", ...box });
    });
  }

  #lines() {
    const { points } = this.#data;
    if (!points.length) return [];
    /** @type {(value: number, index: number) => string} */
    const at = (value, index) => `${this.#x(index).toFixed(1)},${this.#y(value).toFixed(1)}`;
    const corners = points.map((point, index) => at(point.value, index));
    const before = points.flatMap((point, index) => (point.before ? at(point.before.value, index) : []));
    const last = points.length - 1;
    const fade = svg("linearGradient", { id: this.gradient, x2: 0, y2: 1 }, svg("stop", { class: "from" }), svg("stop", { class: "to", offset: 1 }));
    const dense = this.#slot < 3 ? " dense" : "";
    return [
      fade,
      svg("polygon", { fill: `url(#${this.gradient})`, points: [at(0, 0), ...corners, at(0, last)].join(" ") }),
      svg("polyline", { class: `line before${dense}`, points: before.join(" ") }),
      svg("polyline", { class: `line${dense}`, points: corners.slice(0, points[last].open ? -1 : undefined).join(" ") }),
      points[last].open && svg("polyline", { class: "line open", points: corners.slice(-2).join(" ") }),
      svg("circle", { class: "dot", cx: this.#x(last), cy: this.#y(points[last].value), r: 3.5 }),
    ];
  }

  /** @param {number | undefined} wanted */
  #point(wanted) {
    const { points, name, bars } = this.#data;
    this.#index = wanted === undefined || !points.length ? undefined : Math.max(0, Math.min(points.length - 1, wanted));
    if (this.#index === undefined) {
      replace(this.#cursor);
      replace(this.#tip);
      return;
    }
    const { label, value, open, before } = points[this.#index];
    const x = this.#x(this.#index);
    replace(
      this.#cursor,
      svg("line", { x1: x, x2: x, y1: MARGIN.top, y2: this.#y(0) }),
      !bars && svg("circle", { class: "dot", cx: x, cy: this.#y(value), r: 5 }),
    );
    replace(
      this.#tip,
      html("strong", {}, name),
      html("p", {}, html("span", {}, open ? `${label} (so far)` : label), html("b", {}, number(value))),
      before && html("p", { class: "before" }, html("span", {}, before.label), html("b", {}, number(before.value))),
    );
    const width = this.#tip.offsetWidth;
    this.#tip.style.left = `${Math.max(0, x + 14 + width < this.#width ? x + 14 : x - 14 - width)}px`;
  }

  #pick() {
    if (this.#index !== undefined) this.#data.onPick?.(this.#index);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const index = this.#index ?? 0;
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: index - 1, ArrowRight: index + 1, PageUp: index - 30, PageDown: index + 30, Home: 0, End: Infinity };
    if (event.altKey || event.metaKey) return;
    if (event.key in moves) this.#point(moves[event.key]);
    else if (event.key === "Enter") this.#pick();
    else if (event.key === "Escape") this.#point(undefined);
    else return;
    event.preventDefault();
  }
}

/**
 * The first of 1, 2, 5, 10, 20, 50… that is large enough.
 * @param {number} least
 */
function roundInterval(least) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
