/* The Gantt chart. Only the rows that are scrolled into sight are drawn. */
import { lookOf, sizeText } from '../lib/words.js';
import { drawBand, drawEdges, drawGrid, edges, extentOf, viewOf } from './axis.js';
import { fitted, rule } from './surface.js';

/** @import {Scale, Sketch} from './axis.js' */
/** @import {Bar, Row} from './model.js' */
/** @import {Scene} from './surface.js' */

export const ROW_HEIGHT = 26;
/** For a node whose GPUs each have a lane. */
export const TALL_ROW_HEIGHT = 62;
const PADDING = 3;
const GROUNDS = /** @type {const} */ ({
  lease: 'leased',
  loan: 'borrowed',
  reservation: 'reserved',
  contract: 'contract',
  outage: 'down',
});

/** @type {typeof fitted} An id that is too long loses its project first. */
const shortened = (pen, text, room, fewest) =>
  fitted(
    pen,
    pen.measureText(text).width > room ? text.slice(text.indexOf('/') + 1) : text,
    room,
    fewest,
  );

/**
 * Its top within its row, and its height.
 * @param {Bar} bar
 * @param {number} rowHeight
 */
function laneOf({ lane, depth, lanes }, rowHeight) {
  const each = (rowHeight - 2 * PADDING) / lanes;
  return { offset: PADDING + lane * each, height: depth * each };
}

/**
 * @param {Row} row
 * @param {Scale} x
 * @param {number} left
 * @param {number} top From the top of the row.
 * @param {number} rowHeight
 */
export const barAt = (row, x, left, top, rowHeight) =>
  row.bars
    .filter((bar) => {
      const extent = extentOf(x, bar);
      const { offset, height } = laneOf(bar, rowHeight);
      const level = Math.max(PADDING, Math.min(top, rowHeight - PADDING));
      const across = extent && left >= extent.left - 2 && left <= extent.left + extent.width + 2;
      return across && level >= offset && level <= offset + height;
    })
    .at(-1);

/**
 * @param {Scene} scene
 * @param {Bar} bar
 * @param {Scale} x
 * @param {number} rowTop
 * @param {{text: string, outline: string | null, rowHeight: number}} look
 */
function drawBar({ pen, colours, fills }, bar, x, rowTop, { text, outline, rowHeight }) {
  const extent = extentOf(x, bar);
  if (!extent) return;
  const { offset, height } = laneOf(bar, rowHeight);
  const top = rowTop + offset;
  pen.beginPath();
  // Thin bars come by the thousand, and square ones on whole pixels cost far less.
  const corner = extent.width < 20 ? 0 : 3;
  pen.roundRect(
    Math.round(extent.left),
    top,
    Math.max(1, Math.round(extent.width) - 1),
    Math.max(1, height - 1),
    corner,
  );
  const kind = lookOf(bar.booking);
  pen.fillStyle = fills[kind];
  pen.fill();
  if (outline) {
    pen.strokeStyle = outline;
    pen.lineWidth = 2;
    pen.stroke();
  }
  if (height < 14 || extent.width < 36) return;
  const room = extent.width - 12;
  const full = bar.gpuIds ? `${text} · GPU ${bar.gpuIds}` : text;
  const label = pen.measureText(full).width <= room ? full : shortened(pen, text, room);
  if (!label) return;
  // The pattern stops behind the words.
  pen.fillStyle = colours[GROUNDS[kind]];
  pen.fillRect(extent.left + 3, top + height / 2 - 7, pen.measureText(label).width + 6, 13);
  pen.fillStyle = kind === 'lease' ? colours['on-leased'] : colours.text;
  pen.fillText(label, extent.left + 6, top + height / 2);
}

/**
 * @param {Scene} scene
 * @param {Row[]} rows
 * @param {Scale} x
 * @param {{scroll: number, byNode: boolean, rowHeight: number, row: number, picked?: string,
 *   blockers: Set<string>, sketch: Sketch | null}} state `row` and `picked`, an id, are what is pointed at.
 */
export function drawGantt(scene, rows, x, state) {
  const { scroll, byNode, rowHeight, row, picked, blockers, sketch } = state;
  const { pen, colours, width, height } = scene;
  const [left] = edges(x);
  const view = viewOf(x);
  drawGrid(scene, x, 0, height);
  const [mark, colour] =
    sketch?.tone === 'good' ? [drawBand, colours.accent] : [drawEdges, colours.muted];
  for (const block of sketch?.window ? [sketch.window] : (sketch?.blocks ?? []))
    mark(scene, x, block, colour, [0, height]);
  for (const span of sketch?.blocked ?? []) drawBand(scene, x, span, colours.bad, [0, height]);
  pen.textAlign = 'left';
  const stop = Math.min(rows.length, Math.ceil((scroll + height) / rowHeight));
  for (let index = Math.max(0, Math.floor(scroll / rowHeight)); index < stop; index++) {
    const top = index * rowHeight - scroll;
    pen.fillStyle = colours.line;
    if (index === row) pen.fillRect(0, top, width, rowHeight);
    else
      rule(pen, rowHeight > ROW_HEIGHT ? colours.line : colours.weekend, [
        0,
        top + rowHeight - 1,
        width,
        1,
      ]);
    pen.fillStyle = colours.text;
    pen.fillText(shortened(pen, rows[index].label, left - 10, 1), 4, top + rowHeight / 2);
    for (const bar of rows[index].bars) {
      const { id } = bar.booking;
      if (bar.end <= view.start || bar.start >= view.end) continue;
      drawBar(scene, bar, x, top, {
        text: byNode ? id : sizeText(bar.booking),
        rowHeight,
        outline: id === picked ? colours.text : blockers.has(id) ? colours.bad : null,
      });
    }
  }
}
