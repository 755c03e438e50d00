/* One promise, as a table's cells and as a dialog, with what may be done to it. */
import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import { poolLink } from '../lib/route.js';
import { during, parse, spanOf, when } from '../lib/time.js';
import { badge, button, dialog, swatch } from '../lib/widgets.js';
import { capital, kindText, ruleText, sizeText } from '../lib/words.js';
import { extend, release, resize, withdrawChange } from './changes.js';

/** @import {Booking} from '../lib/types.js' */
/** @import {Subject} from './changes.js' */

/** @param {Booking} booking */
export const isOver = ({ state }) => state === 'ended' || state === 'cancelled';

/**
 * @param {Booking} booking
 * @param {(() => void)} [open] Makes the name a button.
 */
export const nameCell = (booking, open) =>
  h(
    'div',
    { class: 'promise' },
    swatch(booking.kind),
    h(
      'div',
      {},
      open
        ? button(booking.id, open, {
            class: 'link',
            'data-key': `open ${booking.pool} ${booking.id}`,
          })
        : h('strong', {}, booking.id),
      h(
        'p',
        { class: 'muted' },
        kindText(booking),
        booking.approval &&
          `, ${booking.approval.change ? 'change ' : ''}asked for by ${booking.approval.user}`,
      ),
    ),
  );

/** @param {Booking} booking With a link to its pool. */
export function sizeCell(booking) {
  const { id, pool } = booking;
  const link = h('a', { href: poolLink(pool), 'data-key': `pool ${pool} ${id}` }, pool);
  return h('span', {}, `${sizeText(booking)} of `, link);
}

/** @param {Booking} booking */
export function timeCell(booking) {
  const { repeat, next, deadline } = booking;
  const note = repeat ? ruleText(repeat) : deadline && `Due by ${when(parse(deadline))}`;
  return h('div', {}, during(spanOf(next ?? booking)), note && h('p', { class: 'muted' }, note));
}

/** @param {Booking} booking */
function stateBadge({ state, approval }) {
  if (state === 'pending') return badge('Awaits approval', 'warn');
  if (approval?.status === 'rejected') return badge('Rejected', 'bad');
  return badge(capital(state), state === 'active' ? 'good' : '');
}

/**
 * @param {Booking} booking
 * @param {boolean} [inConflict]
 */
export function stateCell(booking, inConflict) {
  const { overdue, tier, reclaim_at: reclaim, reason } = booking;
  return h(
    'div',
    {},
    h(
      'div',
      { class: 'badges' },
      stateBadge(booking),
      overdue && badge('Overdue', 'bad'),
      inConflict && badge('In conflict', 'bad'),
      tier && !isOver(booking) && badge(`${capital(tier)} tier`),
    ),
    reclaim &&
      h('p', { class: 'muted' }, `If it stays idle, it is reclaimed on ${when(parse(reclaim))}.`),
    reason && h('p', { class: 'muted' }, reason),
  );
}

/**
 * A button in a promise's row, which says to a screen reader what it is for.
 * @param {string} verb
 * @param {Booking} booking
 * @param {() => unknown} act
 * @param {boolean} [primary]
 */
export const actionButton = (verb, { id, pool }, act, primary) =>
  button(verb, act, {
    class: primary && 'primary',
    'aria-label': `${verb} ${id}`,
    'data-key': `${verb} ${pool} ${id}`,
  });

/** @param {Subject} subject Nothing, unless it is the user's to change. */
export function actionsOf(subject) {
  const { booking, me } = subject;
  if (isOver(booking) || !(me.admin || me.projects.includes(booking.project))) return null;
  /** @type {(verb: string, open: (subject: Subject) => void) => HTMLElement} */
  const action = (verb, open) => actionButton(verb, booking, () => open(subject));
  if (booking.approval?.change)
    return h('div', { class: 'actions' }, action('Withdraw', withdrawChange));
  const granted = booking.state !== 'pending';
  return h(
    'div',
    { class: 'actions' },
    granted && !booking.repeat && booking.end !== null && action('Extend', extend),
    granted && booking.kind !== 'contract' && action('Resize', resize),
    action('Release', release),
  );
}

/** @param {Subject} subject Its outline is enough. */
export function showParticulars({ booking: { id }, pool, me }) {
  dialog(id, (_, signal) => {
    const body = h('div', { class: 'stack' });
    /** @type {() => Promise<Booking>} */
    const load = () => ask({ op: 'show', id, pool: pool.pool }, { signal });
    keepFilled(body, signal, load, (booking) => {
      const { enforcement } = booking;
      const facts = {
        What: `${kindText(booking)} of ${sizeText(booking)} in ${booking.pool}`,
        When: timeCell(booking),
        State: stateCell(booking),
        Nodes:
          booking.placement &&
          booking.placement +
            (booking.state === 'scheduled' && !booking.on ? ', unless it is moved' : ''),
        In: booking.reservation,
        QoS: booking.qos,
        Enforced:
          enforcement &&
          [
            enforcement.state === 'unknown' ? 'Unknown' : booking.enforced ? 'Yes' : 'No',
            enforcement.reason,
          ]
            .filter(Boolean)
            .join(': '),
        'To use': enforcement?.submit && h('code', {}, enforcement.submit),
      };
      return [
        h(
          'dl',
          {},
          Object.entries(facts).flatMap(([name, value]) =>
            value ? [h('dt', {}, name), h('dd', {}, value)] : [],
          ),
        ),
        actionsOf({ booking, pool, me }),
      ];
    });
    return body;
  });
}
