// What the panels share: a frame that loads, a row of choices, and a ranked table.

import { downloadCsv, messageOf } from "./api.js";
import { html, iconButton, replace } from "./dom.js";
import { number } from "./format.js";

export class Card {
  controls = html("div", { class: "controls" });
  body = html("div", { class: "body" });
  /** @type {Download | undefined} */
  #download;
  #turn = 0;

  /**
   * @param {string} id
   * @param {string} title
   */
  constructor(id, title) {
    const save = iconButton("download", `Download ${title.toLowerCase()} as CSV`, () => this.#save());
    save.hidden = true;
    this.saveButton = save;
    const heading = html("h2", { id: `${id}-title` }, title);
    this.header = html("header", {}, heading, this.controls, save);
    this.element = html("section", { id, class: "card", "aria-labelledby": heading.id }, this.header, this.body);
  }

  /** @param {Download} download */
  offer(download) {
    this.#download = download;
    this.saveButton.hidden = false;
  }

  /**
   * Shows an answer, unless a later question has been asked. An error takes the place of the old
   * figures, which would otherwise pass for the new range's.
   * @template Body
   * @param {Promise<Body>} request
   * @param {(answer: Body) => Child[]} render
   */
  async load(request, render) {
    const turn = ++this.#turn;
    this.element.setAttribute("aria-busy", "true");
    try {
      const answer = await request;
      if (turn === this.#turn) this.#show(render(answer));
    } catch (error) {
      if (turn === this.#turn) this.#show([problem(error)]);
    }
    if (turn === this.#turn) this.element.removeAttribute("aria-busy");
  }

  /** @param {Child[]} children */
  #show(children) {
    const scrolled = this.body.querySelector(".scroll")?.scrollTop ?? 0;
    replace(this.body, ...children);
    this.body.querySelector(".scroll")?.scrollTo(0, scrolled);
  }

  async #save() {
    try {
      if (this.#download) await downloadCsv(this.#download);
    } catch (error) {
      this.body.prepend(problem(error));
    }
  }
}

/** @param {unknown} error */
export const problem = (error) => html("p", { class: "problem", role: "alert" }, messageOf(error));

/** @param {Child[]} children */
export const nothing = (...children) => html("p", { class: "nothing" }, html("span", {}, ...children));

/**
 * @template {string} Value
 * @param {string} name
 * @param {[value: Value, label: string][]} options
 * @param {Value | undefined} chosen
 * @param {(value: Value) => void} choose
 */
export function choices(name, options, chosen, choose) {
  const buttons = options.map(([value, label]) => {
    const state = { "aria-pressed": String(value === chosen), "data-focus": `${name}:${value}` };
    return html("button", { type: "button", ...state, onclick: () => choose(value) }, label);
  });
  return html("div", { class: "choices", role: "group", "aria-label": name }, ...buttons);
}

/**
 * A table with a bar behind each name, as long as the row's first figure.
 * @param {string[]} headings
 * @param {{name: string, figures: number[]}[]} rows
 */
export function ranking(headings, rows) {
  const largest = Math.max(1, ...rows.map((row) => row.figures[0]));
  const lines = rows.map(({ name, figures }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", title: name, "--share": figures[0] / largest }, html("bdi", {}, name)),
      ...figures.map((figure) => html("td", {}, number(figure))),
    ),
  );
  return table("ranking", headings, lines);
}

/**
 * @param {string} kind
 * @param {string[]} headings
 * @param {HTMLTableRowElement[]} rows
 */
export function table(kind, headings, rows) {
  const head = html("thead", {}, html("tr", {}, ...headings.map((text) => html("th", { scope: "col" }, text))));
  const scrollable = { class: "scroll", tabindex: 0, role: "group", "aria-label": `Table by ${headings[0].toLowerCase()}`, "data-focus": kind };
  return html("div", scrollable, html("table", { class: kind }, head, html("tbody", {}, ...rows)));
}
