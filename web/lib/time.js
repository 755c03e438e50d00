/* Times are milliseconds, by the server's clock, and are shown in the browser's zone. */

/** @import {Span, Times} from './types.js' */

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const HORIZON = 3650 * DAY;

let skew = 0;

/** @param {string} serverNow */
export function setClock(serverNow) {
  skew = Date.parse(serverNow) - Date.now();
}

export const now = () => Date.now() + skew;

/** @param {string | null} text No time at all is "never". */
export const parse = (text) => (text === null || text === 'never' ? Infinity : Date.parse(text));

/** @type {(times: Times) => Span} */
export const spanOf = ({ start, end }) => ({ start: parse(start), end: parse(end) });

/** @param {number} time As the API and the page's address take it. */
export const iso = (time) =>
  time === Infinity ? 'never' : new Date(time).toISOString().replace(/\.\d+Z/, 'Z');

/** @param {number} time As a datetime-local input takes it. */
export const local = (time) =>
  Number.isFinite(time)
    ? iso(time - new Date(time).getTimezoneOffset() * MINUTE).slice(0, -':00Z'.length)
    : '';

/** @param {Intl.DateTimeFormatOptions} options The result is never broken across lines. */
export function formatter(options) {
  const { format } = new Intl.DateTimeFormat(undefined, options);
  return (/** @type {number | Date} */ time) => format(time).replaceAll(' ', '\u00a0');
}

export const clockTime = formatter({ hour: 'numeric', minute: '2-digit' });
const thisYear = formatter({ weekday: 'short', month: 'short', day: 'numeric' });
const anyYear = formatter({ year: 'numeric', month: 'short', day: 'numeric' });

/** @param {number} time */
export const day = (time) => (Math.abs(time - now()) < 180 * DAY ? thisYear : anyYear)(time);

/** @param {string} date As a date input gives it. Its noon here, which every clock change spares. */
export const noonOf = (date) => parse(`${date}T12:00`);

/** @param {number} time As a date input takes it. */
export const localDate = (time) => local(time).split('T')[0];

/** @param {number} time */
export const when = (time) =>
  time === Infinity ? 'never' : `${day(time)},\u00a0${clockTime(time)}`;

/** @param {Span} span */
export function during({ start, end }) {
  if (end === Infinity) return `${when(start)} onwards`;
  return `${when(start)} – ${day(start) === day(end) ? clockTime(end) : when(end)}`;
}

/** @param {number} length To the minute, as the API reads it: "2d 4h". */
export function duration(length) {
  if (length < MINUTE) return `${Math.round(length / 1000)}s`;
  const minutes = Math.round(length / MINUTE);
  const parts = {
    d: Math.floor(minutes / 1440),
    h: Math.floor(minutes / 60) % 24,
    m: minutes % 60,
  };
  return Object.entries(parts)
    .flatMap(([unit, count]) => (count ? count + unit : []))
    .join(' ');
}
