/* What the charts say of the instant or the bar that is pointed at. */
import { h } from '../lib/dom.js';
import { during, spanOf, when } from '../lib/time.js';
import { swatch } from '../lib/widgets.js';
import { amountsOf, counted, kindText, number, sizeText } from '../lib/words.js';

/** @import {Bar, Step, Usage} from './model.js' */
/** @import {Booking, Pool} from '../lib/types.js' */

const MOST_HOLDERS = 6;

/**
 * The largest few, each with its size.
 * @param {Booking[]} holders
 * @param {Pool} pool
 */
export function holderList(holders, pool) {
  const largest = [...holders].sort((a, b) => amountsOf(b, pool).nodes - amountsOf(a, pool).nodes);
  return h(
    'ul',
    { class: 'holders' },
    largest
      .slice(0, MOST_HOLDERS)
      .map((holder) =>
        h(
          'li',
          {},
          swatch(holder.kind),
          h('span', { class: 'name' }, holder.id),
          ' ',
          h('span', { class: 'muted' }, sizeText(holder)),
        ),
      ),
    holders.length > MOST_HOLDERS &&
      h('li', { class: 'muted' }, `and ${number(holders.length - MOST_HOLDERS)} more`),
  );
}

/**
 * @param {number} time
 * @param {Step} step
 * @param {Usage} usage
 * @param {Booking[]} holders
 * @param {Pool} pool
 */
export function instantReadout(time, step, { unit, kept }, holders, pool) {
  const parts = Object.entries({
    leased: step.leased,
    reserved: step.reserved,
    down: step.down,
    'kept for admins': kept,
  })
    .filter(([, count]) => count > 0)
    .map(([name, count]) => `${number(count)} ${name}`);
  return [
    h('p', { class: 'muted' }, when(time)),
    h('strong', {}, `${counted(Math.abs(step.free), unit)} ${step.free < 0 ? 'short' : 'free'}`),
    h('p', {}, parts.join(' · ')),
    holders.length > 0 && holderList(holders, pool),
  ];
}

/** @param {Bar} bar */
export function barReadout(bar) {
  const { booking, cores, gpus, gpuIds } = bar;
  const here = gpus ? counted(gpus, 'gpus') : cores && counted(cores, 'cores');
  const recurs = booking.repeat || booking.kind === 'contract';
  return [
    h('strong', {}, booking.id),
    h('p', {}, `${kindText(booking)} of ${sizeText(booking)}`, here ? `, with ${here} here` : null),
    booking.preemptible && h('p', {}, 'It ends the moment that its place is needed.'),
    gpuIds && h('p', {}, `It holds GPU ${gpuIds} of this node.`),
    h('p', { class: 'muted' }, during(recurs ? bar : spanOf(booking))),
  ];
}
