// The site and range pickers, and the visitors now.

import { go, goToDays, param } from "./address.js";
import { PERIODS, chosenRange, ordered, shift } from "./days.js";
import { html, iconButton, replace, setOptions } from "./dom.js";
import { amount, range } from "./format.js";

/**
 * @param {string[]} sites The sites to pick from, if the key may list them.
 * @returns {Panel}
 */
export function toolbar(sites) {
  /** @type {View} */
  let current;
  const title = html("h1");
  const sitePicker = html("select", { id: "site", "aria-label": "Site", onchange: () => go({ site: sitePicker.value }) });
  const live = html("p", { class: "live", title: "In the last 5 minutes" });

  const back = iconButton("back", "Earlier period", () => goToDays(shift(current.days, -1)));
  const forward = iconButton("forward", "Later period", () => goToDays(shift(current.days, 1)));
  const periodPicker = html("select", { id: "period", "aria-label": "Date range", onchange: pickPeriod });
  const from = html("input", { type: "date", name: "from", required: true, min: "1990-01-01" });
  const to = html("input", { type: "date", name: "to", required: true, min: "1990-01-01" });
  const dates = html(
    "form",
    { class: "dates", hidden: true, onsubmit: pickDates },
    html("label", {}, "From", from),
    html("label", {}, "To", to),
    html("button", { class: "primary" }, "Show"),
  );
  const pickers = html("div", { class: "range" }, back, periodPicker, forward);
  const element = html("div", { class: "toolbar" }, sites.length > 1 && sitePicker, title, live, pickers, dates);
  title.classList.toggle("unseen", sites.length > 1);

  function pickPeriod() {
    dates.hidden = periodPicker.value !== "custom";
    if (PERIODS.has(periodPicker.value)) return go({ period: periodPicker.value, from: undefined, to: undefined, step: undefined });
    from.value = current.days.from;
    to.value = current.days.to;
  }

  /** @param {Event} event */
  function pickDates(event) {
    event.preventDefault();
    dates.hidden = true;
    periodPicker.focus();
    goToDays(ordered(from.value, to.value));
  }

  /** @param {View} view */
  function update(view) {
    const { site, days, realtime } = (current = view);
    replace(title, site.site);
    setOptions(sitePicker, sites.map((name) => [name, name]), site.site);
    replace(live, `${amount(realtime.uv, "visitor")} now`);
    live.classList.toggle("quiet", !realtime.uv);

    const { period } = chosenRange(site, param);
    /** @type {[string, string][]} */
    const options = [...PERIODS].map(([name, { label }]) => [name, label]);
    if (period === "dates") options.unshift(["dates", range(days)]);
    setOptions(periodPicker, [...options, ["custom", "Pick dates…"]], dates.hidden ? period : "custom");
    from.max = to.max = site.today;
    back.disabled = days.from <= (site.first_date ?? site.today);
    forward.disabled = days.to >= site.today;
  }

  return { element, update };
}
