// Numbers, dates and names as people read them. The page is in English, and so are these.

const compactNumbers = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const regions = new Intl.DisplayNames("en", { type: "region" });

/** @param {number} value */
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });

/** @param {number} value */
export const compact = (value) => compactNumbers.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const amount = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} fraction */
export function percent(fraction) {
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  return fraction.toLocaleString("en", { style: "percent", maximumFractionDigits: fraction < 0.1 ? 1 : 0 });
}

/**
 * Formats the date part of a time as written, which is in the site's zone.
 * @param {Intl.DateTimeFormatOptions} options
 * @returns {(time: string) => string}
 */
function dateFormat(options) {
  const format = new Intl.DateTimeFormat("en", { ...options, timeZone: "UTC" });
  return (time) => format.format(Date.parse(time.slice(0, 10)));
}

export const shortDate = dateFormat({ month: "short", day: "numeric" });
export const longDate = dateFormat({ weekday: "short", month: "short", day: "numeric", year: "numeric" });
export const month = dateFormat({ month: "short", year: "numeric" });

/** @param {string} time */
export const clock = (time) => time.slice(11, 16);

/** @param {string} time */
export const dateAndClock = (time) => `${shortDate(time)}, ${clock(time)}`;

const ranges = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeZone: "UTC" });

/** @param {Days} days */
export const range = ({ from, to }) => ranges.formatRange(Date.parse(from), Date.parse(to)).replace(/\s/g, " ");

/**
 * @param {string} time
 * @param {string} now
 */
export function relative(time, now) {
  // `now` is the start of the current minute.
  const minutes = Math.floor((Date.parse(time) - Date.parse(now)) / 60_000);
  if (minutes === 0) return "this minute";
  const format = new Intl.RelativeTimeFormat("en");
  if (Math.abs(minutes) < 60) return format.format(minutes, "minute");
  if (Math.abs(minutes) < 48 * 60) return format.format(Math.round(minutes / 60), "hour");
  return format.format(Math.round(minutes / (24 * 60)), "day");
}

/** @param {string} code An ISO 3166 code, or a word such as `(other)`. */
export function country(code) {
  if (!/^[A-Z]{2}$/.test(code)) return code;
  const flag = String.fromCodePoint(...[...code].map((letter) => 0x1f1e6 + letter.charCodeAt(0) - 65));
  return `${flag}\u2002${regions.of(code)}`;
}

/** @param {string} word */
export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1);
