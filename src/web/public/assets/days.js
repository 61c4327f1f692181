// Calendar arithmetic on YYYY-MM-DD strings. They are the site's days, so the browser's zone must
// play no part: everything is done in UTC.

const DAY_MS = 86_400_000;

/** @param {number} time */
const dateOf = (time) => new Date(time).toISOString().slice(0, 10);

/**
 * @param {string} date
 * @param {number} days
 */
export const addDays = (date, days) => dateOf(Date.parse(date) + days * DAY_MS);

/**
 * The first day of the month that is `months` after the date's.
 * @param {string} date
 * @param {number} months
 */
export const monthStart = (date, months = 0) => dateOf(Date.UTC(Number(date.slice(0, 4)), Number(date.slice(5, 7)) - 1 + months));

/** @param {Days} days */
export const length = ({ from, to }) => (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;

/**
 * @param {Days} days
 * @returns {Days}
 */
export const wholeMonths = ({ from, to }) => ({ from: monthStart(from), to: addDays(monthStart(to, 1), -1) });

/**
 * @param {Days} days
 * @returns {Days}
 */
export const wholeYears = ({ from, to }) => ({ from: `${from.slice(0, 4)}-01-01`, to: `${to.slice(0, 4)}-12-31` });

/**
 * The neighbouring range of the same size: in months if it is whole months, else in days.
 * @param {Days} days
 * @param {1 | -1} direction
 * @returns {Days}
 */
export function shift(days, direction) {
  const whole = wholeMonths(days);
  if (whole.from === days.from && whole.to === days.to) {
    const months = direction * Math.round(length(days) / 30.44);
    return wholeMonths({ from: monthStart(days.from, months), to: monthStart(days.to, months) });
  }
  return { from: addDays(days.from, direction * length(days)), to: addDays(days.to, direction * length(days)) };
}

/**
 * @param {number} count
 * @returns {(site: Site) => Days}
 */
const last = (count) => ({ today }) => ({ from: addDays(today, 1 - count), to: today });

/** @type {Map<string, {label: string, days: (site: Site) => Days}>} */
export const PERIODS = new Map([
  ["today", { label: "Today", days: last(1) }],
  ["yesterday", { label: "Yesterday", days: (site) => shift(last(1)(site), -1) }],
  ["7d", { label: "Last 7 days", days: last(7) }],
  ["30d", { label: "Last 30 days", days: last(30) }],
  ["90d", { label: "Last 90 days", days: last(90) }],
  ["month", { label: "This month", days: ({ today }) => ({ from: monthStart(today), to: today }) }],
  ["last-month", { label: "Last month", days: ({ today }) => shift(wholeMonths({ from: today, to: today }), -1) }],
  ["year", { label: "This year", days: ({ today }) => ({ from: `${today.slice(0, 4)}-01-01`, to: today }) }],
  ["365d", { label: "Last 365 days", days: last(365) }],
  ["all", { label: "All time", days: ({ today, first_date }) => ordered(first_date ?? today, today) }],
]);

/**
 * @param {string} one
 * @param {string} other
 * @returns {Days}
 */
export const ordered = (one, other) => (one <= other ? { from: one, to: other } : { from: other, to: one });

/**
 * @param {string | undefined} text
 * @returns {text is string}
 */
const isDate = (text = "") => /^(199\d|2\d{3})-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text)) && addDays(text, 0) === text;

/**
 * The range that a URL asks for. Without one: 30 days, or today for a site that began today.
 * @param {Site} site
 * @param {(name: string) => string | undefined} param
 * @returns {{period: string, days: Days}}
 */
export function chosenRange(site, param) {
  const [from, to = site.today, asked = ""] = [param("from"), param("to"), param("period")];
  if (isDate(from) && isDate(to)) return { period: "dates", days: ordered(from, to) };
  const usual = (site.first_date ?? site.today) < site.today ? "30d" : "today";
  const period = PERIODS.has(asked) ? asked : usual;
  return { period, days: (PERIODS.get(period)?.days ?? last(1))(site) };
}
