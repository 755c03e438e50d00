/* The chart of what is down, leased, reserved and free over time. */
import { counted, number } from '../lib/words.js';
import {
  drawAxis,
  drawBand,
  drawEdges,
  drawGrid,
  drawWeekends,
  edges,
  extentOf,
  timePerPixel,
  viewOf,
} from './axis.js';
import { busiest, stepsDuring, taken } from './model.js';
import { fillSteps, rule, surface } from './surface.js';

/** @import {Scale, Sketch} from './axis.js' */
/** @import {Step, Usage} from './model.js' */
/** @import {Scene} from './surface.js' */
/** @import {Span} from '../lib/types.js' */

/** @typedef {d3.ScaleLinear<number, number>} Heights */

const ABOVE = 28;
export const AXIS_HEIGHT = 36;

/**
 * Stacks a column for each pixel, so that the cost follows the width and not the calendar.
 * @param {Scene} scene
 * @param {Usage} usage
 * @param {Scale} x
 * @param {Heights} y
 */
function drawLayers({ pen, fills }, usage, x, y) {
  const [left, right] = edges(x);
  const [first, each] = [viewOf(x).start, timePerPixel(x)];
  const columns = d3
    .range(left, right + 1)
    .map((at) => {
      const start = first + (at - left) * each;
      return { at, step: busiest(usage, { start, end: start + each }) };
    })
    .filter(({ at, step }, index, all) => !index || at >= right || step !== all[index - 1].step);
  /** @type {[string | CanvasPattern, (step: Step) => number, number][]} */
  const layers = [
    [fills.reservation, taken, 0],
    [fills.lease, (step) => step.down + step.leased, 0],
    [fills.outage, (step) => step.down, 0],
    [fills.over, (step) => Math.max(taken(step), usage.capacity), usage.capacity],
  ];
  for (const [paint, height, base] of layers) {
    if (!columns.some(({ step }) => step && height(step) > base)) continue;
    fillSteps(
      pen,
      paint,
      Math.round(y(base)),
      columns.map(({ at, step }) => [at, Math.round(y(step ? height(step) : base))]),
    );
  }
}

/**
 * @param {Usage} usage
 * @param {Scale} x
 * @param {number} top
 * @param {number} bottom
 */
function heightsOf(usage, x, top, bottom) {
  const peak = d3.max(stepsDuring(usage, viewOf(x)), taken) ?? 0;
  return d3
    .scaleLinear()
    .domain([0, Math.max(1, usage.capacity, peak)])
    .range([bottom, top]);
}

/**
 * Fills the pool's whole height, where it is known, as free, but for the headroom. The layers then cover what is not.
 * @param {Scene} scene
 * @param {Usage} usage
 * @param {Scale} x
 * @param {Heights} y
 */
function drawRoom({ pen, colours }, { steps, capacity, kept }, x, y) {
  const known =
    steps.length && extentOf(x, { start: steps[0].start, end: steps[steps.length - 1].end });
  if (!known) return;
  const top = y(Math.max(0, capacity - kept));
  pen.fillStyle = colours.line;
  pen.fillRect(known.left, y(capacity), known.width, top - y(capacity));
  pen.fillStyle = colours.free;
  pen.fillRect(known.left, top, known.width, y(0) - top);
}

/**
 * @param {Scene} scene
 * @param {Usage} usage
 * @param {Scale} x
 * @param {Heights} y
 */
function drawScale({ pen, colours }, { capacity, unit }, x, y) {
  const [left, right] = edges(x);
  const clear = y
    .ticks(4)
    .filter((tick) => Number.isInteger(tick) && Math.abs(y(tick) - y(capacity)) > 16);
  pen.textAlign = 'right';
  for (const tick of clear) {
    rule(pen, colours.line, [left, y(tick), right - left, 1]);
    pen.fillStyle = colours.muted;
    pen.fillText(number(tick), left - 8, y(tick));
  }
  pen.fillStyle = colours.text;
  pen.fillText(counted(capacity, unit), left - 8, y(capacity), left - 10);
}

/**
 * A label above the plot, over the middle of an extent. Returns where it went.
 * @param {Scene} scene
 * @param {Scale} x
 * @param {string} text
 * @param {string} colour
 * @param {{left: number, width: number}} extent
 * @param {{left: number, width: number}} [other] A flag to keep clear of.
 */
function drawFlag({ pen, colours }, x, text, colour, extent, other) {
  const [first, last] = edges(x);
  const width = pen.measureText(text).width + 14;
  let left = Math.max(first, Math.min(extent.left + (extent.width - width) / 2, last - width));
  if (other && left < other.left + other.width + 4 && other.left < left + width + 4) {
    const before = other.left - width - 4;
    const after = other.left + other.width + 4;
    left = before >= first && (left < other.left || after + width > last) ? before : after;
  }
  pen.beginPath();
  pen.roundRect(left, 4, width, 19, 5);
  pen.fillStyle = colour;
  pen.fill();
  pen.fillStyle = colours.card;
  pen.textAlign = 'left';
  pen.fillText(text, left + 7, 14);
  return { left, width };
}

/**
 * The request hangs from the top of the pool, so it reaches into the stack where it doesn't fit.
 * @param {Scene} scene
 * @param {Usage} usage
 * @param {Sketch} sketch
 * @param {Scale} x
 * @param {Heights} y
 */
function drawSketch(scene, { capacity, kept, unit }, sketch, x, y) {
  const { pen, colours } = scene;
  const colour = sketch.tone === 'good' ? colours.accent : colours.text;
  /** @param {number} amount */
  const below = (amount) => y(Math.max(0, capacity - kept - amount));
  const top = below(0);
  const shown = sketch.blocks.flatMap((block) => {
    const extent = extentOf(x, block);
    return extent ? { ...extent, depth: Math.max(3, below(block[unit]) - top) } : [];
  });
  pen.beginPath();
  for (const { left, width, depth } of shown) pen.rect(left, top, width, depth);
  pen.fillStyle = pen.strokeStyle = colour;
  pen.globalAlpha = sketch.tone === 'good' ? 0.3 : 0.06;
  pen.fill();
  pen.globalAlpha = 1;
  pen.lineWidth = 1.5;
  pen.setLineDash(sketch.tone === 'good' ? [] : [5, 3]);
  pen.stroke();
  const blocked = sketch.blocked[0] && extentOf(x, sketch.blocked[0]);
  const flag =
    blocked && sketch.blockedLabel
      ? drawFlag(scene, x, sketch.blockedLabel, colours.bad, blocked)
      : undefined;
  const first = shown[0] ?? (sketch.window && extentOf(x, sketch.window));
  if (first) drawFlag(scene, x, sketch.label, colour, first, flag);
}

/**
 * @param {Scene} scene
 * @param {Usage} usage
 * @param {Scale} x
 * @param {Sketch | null} sketch
 */
export function drawUsage(scene, usage, x, sketch) {
  const bottom = scene.height - AXIS_HEIGHT;
  const [left, right] = edges(x);
  const y = heightsOf(usage, x, ABOVE, bottom);
  drawRoom(scene, usage, x, y);
  drawGrid(scene, x, ABOVE, bottom);
  drawScale(scene, usage, x, y);
  drawBand(scene, x, sketch?.window, scene.colours.accent, [ABOVE, bottom]);
  const blocked = sketch?.blocked ?? [];
  for (const span of blocked) drawBand(scene, x, span, scene.colours.bad, [ABOVE, bottom]);
  drawLayers(scene, usage, x, y);
  for (const span of blocked) drawEdges(scene, x, span, scene.colours.bad, [ABOVE, bottom]);
  rule(scene.pen, scene.colours.muted, [left, y(usage.capacity), right - left, 1]);
  rule(scene.pen, scene.colours.muted, [left, bottom, right - left, 1]);
  drawAxis(scene, x, bottom);
  if (sketch) drawSketch(scene, usage, sketch, x, y);
}

/**
 * The same chart in small, with no scales.
 * @param {Usage} usage
 * @param {Span} span
 * @param {string} label
 */
export function miniature(usage, span, label) {
  return surface({ class: 'miniature', role: 'img', 'aria-label': label }, (scene) => {
    const x = d3.scaleTime().domain([span.start, span.end]).range([0, scene.width]);
    const y = heightsOf(usage, x, 0, scene.height);
    drawRoom(scene, usage, x, y);
    drawWeekends(scene, x, y(usage.capacity), scene.height);
    drawLayers(scene, usage, x, y);
  }).canvas;
}

export const USAGE_KEY = {
  lease: 'Leased',
  reservation: 'Reserved',
  outage: 'Down',
  free: 'Free',
  over: 'Oversubscribed',
};
