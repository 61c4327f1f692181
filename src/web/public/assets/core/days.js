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
export const dayCount = ({ from, to }) => (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;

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
 * @param {string} one
 * @param {string} other
 * @returns {Days}
 */
export const daysBetween = (one, other) => (one <= other ? { from: one, to: other } : { from: other, to: one });

/**
 * @param {string} one
 * @param {string} other
 */
export const earlierOf = (one, other) => daysBetween(one, other).from;

/**
 * @param {string | undefined} text
 * @returns {text is string}
 */
export const isDate = (text = "") => /^(199\d|2\d{3})-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text)) && addDays(text, 0) === text;
