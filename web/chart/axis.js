/* The time axis, and what is drawn across every chart that shares it. */
import { DAY, HOUR, MINUTE, clockTime, formatter } from '../lib/time.js';
import { rule } from './surface.js';

/** @import {Scene} from './surface.js' */
/** @import {Amounts, Span} from '../lib/types.js' */

/** @typedef {d3.ScaleTime<number, number>} Scale */

/**
 * A request that is being tried. Its blocks don't overlap.
 * @typedef {{blocks: (Span & Amounts)[], label: string, tone: 'good' | 'bad',
 *   window?: Span, blocked: Span[], blockedLabel?: string}} Sketch
 */

const date = formatter({ month: 'short', day: 'numeric' });
const weekday = formatter({ weekday: 'short' });
const month = formatter({ month: 'short', year: 'numeric' });

/** @param {Scale} x */
export const edges = (x) => /** @type {[number, number]} */ (x.range());

/**
 * @param {Scale} x
 * @returns {Span}
 */
export function viewOf(x) {
  const [start, end] = x.domain();
  return { start: +start, end: +end };
}

/** @param {Scale} x */
export function timePerPixel(x) {
  const { start, end } = viewOf(x);
  return (end - start) / (edges(x)[1] - edges(x)[0]);
}

/**
 * The left edge and width of the span's visible part, or null.
 * @param {Scale} x
 * @param {Span} span
 */
export function extentOf(x, span) {
  const view = viewOf(x);
  if (span.end <= view.start || span.start >= view.end) return null;
  const left = x(Math.max(span.start, view.start));
  return { left, width: Math.max(1, x(Math.min(span.end, view.end)) - left) };
}

/** @param {number} count Unlike timeDay.every(), this keeps its step across the ends of months. */
const everyFewDays = (count) =>
  d3.timeDay.filter((day) => d3.timeDay.count(new Date(0), day) % count === 0);

/** @type {[number, d3.TimeInterval | null][]} */
const INTERVALS = [
  [MINUTE, d3.timeMinute],
  [5 * MINUTE, d3.timeMinute.every(5)],
  [15 * MINUTE, d3.timeMinute.every(15)],
  [HOUR, d3.timeHour],
  [3 * HOUR, d3.timeHour.every(3)],
  [6 * HOUR, d3.timeHour.every(6)],
  [12 * HOUR, d3.timeHour.every(12)],
  [DAY, d3.timeDay],
  [2 * DAY, everyFewDays(2)],
  [3 * DAY, everyFewDays(3)],
  [4 * DAY, everyFewDays(4)],
  [7 * DAY, d3.timeMonday],
  [14 * DAY, d3.timeMonday.every(2)],
  [30 * DAY, d3.timeMonth],
  [91 * DAY, d3.timeMonth.every(3)],
];

/**
 * The finest round interval that is at least so many pixels wide.
 * @param {Scale} x
 * @param {number} pixels
 */
export const roundInterval = (x, pixels) =>
  INTERVALS.find(([length]) => length >= pixels * timePerPixel(x))?.[1] ?? d3.timeYear;

/** @param {Scale} x */
const ticksOf = (x) => roundInterval(x, 54).range(x.domain()[0], x.domain()[1]);

/**
 * @param {Scene} scene
 * @param {Scale} x
 * @param {number} top
 * @param {number} bottom
 */
export function drawWeekends({ pen, colours }, x, top, bottom) {
  if (timePerPixel(x) > DAY / 4) return;
  const [first, last] = x.domain();
  pen.fillStyle = colours.weekend;
  for (const saturday of d3.timeSaturday.range(d3.timeSaturday.floor(first), last)) {
    const extent = extentOf(x, { start: +saturday, end: +d3.timeDay.offset(saturday, 2) });
    if (extent) pen.fillRect(extent.left, top, extent.width, bottom - top);
  }
}

/**
 * @param {Scene} scene
 * @param {Scale} x
 * @param {number} top
 * @param {number} bottom
 */
export function drawGrid(scene, x, top, bottom) {
  drawWeekends(scene, x, top, bottom);
  for (const tick of ticksOf(x))
    rule(scene.pen, scene.colours.line, [x(tick), top, 1, bottom - top]);
}

/**
 * Two lines of labels, below `top`.
 * @param {Scene} scene
 * @param {Scale} x
 * @param {number} top
 */
export function drawAxis({ pen, colours, width }, x, top) {
  const monthly = timePerPixel(x) * 54 > 14 * DAY;
  pen.textAlign = 'center';
  for (const tick of ticksOf(x)) {
    const midnight = +d3.timeDay.floor(tick) === +tick;
    const label = (monthly ? month : midnight ? date : clockTime)(tick);
    const half = pen.measureText(label).width / 2;
    rule(pen, colours.muted, [x(tick), top, 1, 4]);
    if (x(tick) < half || x(tick) + half > width) continue;
    pen.fillStyle = midnight ? colours.text : colours.muted;
    pen.fillText(label, x(tick), top + 13);
    pen.fillStyle = colours.muted;
    if (midnight && !monthly) pen.fillText(weekday(tick), x(tick), top + 26);
  }
}

/**
 * Tints a span from top to bottom, between two lines.
 * @param {Scene} scene
 * @param {Scale} x
 * @param {Span | undefined} span
 * @param {string} colour
 * @param {[number, number]} heights
 */
export function drawBand(scene, x, span, colour, [top, bottom]) {
  const { pen } = scene;
  const extent = span && extentOf(x, span);
  if (!extent) return;
  pen.globalAlpha = 0.1;
  pen.fillStyle = colour;
  pen.fillRect(extent.left, top, extent.width, bottom - top);
  pen.globalAlpha = 1;
  drawEdges(scene, x, span, colour, [top, bottom]);
}

/** @type {typeof drawBand} */
export function drawEdges({ pen }, x, span, colour, [top, bottom]) {
  const extent = span && extentOf(x, span);
  if (!extent) return;
  rule(pen, colour, [extent.left, top, 1, bottom - top]);
  rule(pen, colour, [extent.left + extent.width - 1, top, 1, bottom - top]);
}
