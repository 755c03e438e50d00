/* A chart of stacked columns over time, with a colour for each of a few names. */
import { h } from '../lib/dom.js';
import { legend } from '../lib/widgets.js';
import { number } from '../lib/words.js';
import { drawAxis } from './axis.js';
import { PALETTE, rule, surface } from './surface.js';
import { AXIS_HEIGHT } from './usage.js';

/** @import {Span} from '../lib/types.js' */

/** @typedef {Span & {name: string, amount: number}} Part */

const [LEFT, TOP] = [64, 10];

/**
 * @param {Part[]} parts Those of a column have the same start.
 * @param {string[]} names Largest first. All after the first few share the last colour.
 * @param {Span} span
 * @param {string} label
 */
export function columnChart(parts, names, span, label) {
  const last = PALETTE.length - 1;
  const layers = new Map(names.map((name, index) => [name, Math.min(index, last)]));
  /** @type {Map<number, Span & {amounts: number[]}>} */
  const columns = new Map();
  for (const { start, end, name, amount } of parts) {
    const column = columns.get(start) ?? { start, end, amounts: PALETTE.map(() => 0) };
    column.amounts[layers.get(name) ?? last] += amount;
    columns.set(start, column);
  }
  const peak = d3.max([...columns.values()], ({ amounts }) => d3.sum(amounts)) || 1;
  const { canvas } = surface({ class: 'columns', role: 'img', 'aria-label': label }, (scene) => {
    const { pen, colours, width } = scene;
    const bottom = scene.height - AXIS_HEIGHT;
    const x = d3.scaleTime().domain([span.start, span.end]).range([LEFT, width]);
    const y = d3.scaleLinear().domain([0, peak]).nice(4).range([bottom, TOP]);
    pen.textAlign = 'right';
    for (const tick of y.ticks(4)) {
      rule(pen, tick ? colours.line : colours.muted, [LEFT, y(tick), width - LEFT, 1]);
      pen.fillStyle = colours.muted;
      pen.fillText(number(tick), LEFT - 8, y(tick));
    }
    for (const { start, end, amounts } of columns.values()) {
      let below = 0;
      amounts.forEach((amount, layer) => {
        const [base, top] = [y(below), y((below += amount))].map(Math.round);
        pen.fillStyle = colours[PALETTE[layer]];
        pen.fillRect(x(start) + 1, top, Math.max(1, x(end) - x(start) - 2), base - top);
      });
    }
    drawAxis(scene, x, bottom);
  });
  const keyed = names.length > PALETTE.length ? [...names.slice(0, last), 'All others'] : names;
  return h(
    'div',
    { class: 'stack' },
    canvas,
    legend(Object.fromEntries(keyed.map((name, index) => [PALETTE[index], name]))),
  );
}
