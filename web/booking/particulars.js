/* One promise, as a table's cells and as a dialog, with what may be done to it. */
import { ask, rosterOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import { poolLink } from '../lib/route.js';
import { DAY, during, iso, now, parse, when } from '../lib/time.js';
import { button, carefulButton, dialog, factList, swatch } from '../lib/widgets.js';
import { fullSizeText, kindText, lookOf, ruleText, sizeText, some } from '../lib/words.js';
import { extend, extendSeries, resize } from './changes.js';
import { dateLists } from './dates.js';
import { release, withdrawChange } from './release.js';
import { changeList, isHeld, isOver, nextSpan, stateCell, wholeId } from './state.js';

/** @import {Booking, Conflicts} from '../lib/types.js' */
/** @import {Subject} from './acting.js' */

const DATES_LISTED_FOR = 366 * DAY;

/** @param {Booking} booking */
function makerText({ approval, user, state }) {
  if (approval && state === 'pending')
    return `, ${approval.change ? 'change ' : ''}asked for by ${approval.user}`;
  return user && `, ${state === 'waiting' ? 'asked for' : 'booked'} by ${user}`;
}

/**
 * @param {Booking} booking
 * @param {(() => void)} [open] Makes the name a button.
 */
export const nameCell = (booking, open) =>
  h(
    'div',
    { class: 'promise' },
    swatch(lookOf(booking)),
    h(
      'div',
      {},
      open
        ? button(booking.id, open, {
            class: 'link',
            'data-key': `open ${booking.pool} ${booking.id}`,
          })
        : h('strong', {}, wholeId(booking)),
      h('p', { class: 'muted' }, kindText(booking), makerText(booking)),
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
  const { repeat, deadline, occurrence } = booking;
  const note = repeat
    ? occurrence
      ? 'Only this date'
      : ruleText(repeat)
    : deadline && `Due by ${when(parse(deadline))}`;
  return h('div', {}, during(nextSpan(booking)), note && h('p', { class: 'muted' }, note));
}

/**
 * A button in a promise's row, which says to a screen reader what it is for.
 * @param {string} verb
 * @param {Booking} booking
 * @param {() => unknown} act
 * @param {boolean} [primary]
 */
export const actionButton = (verb, { id, pool }, act, primary) =>
  carefulButton(verb, act, {
    class: primary && 'primary',
    'aria-label': `${verb} ${id}`,
    'data-key': `${verb} ${pool} ${id}`,
  });

/** @param {Subject} subject Where a project has leads, its other members change only their own. */
function mayChange({ booking, me }) {
  const { leads } = rosterOf(me, booking.project) ?? {};
  const allowed = !leads || leads.includes(me.user) || booking.user === me.user;
  return !isOver(booking) && (me.admin || (me.projects.includes(booking.project) && allowed));
}

/** @param {Subject} subject Nothing, unless it is the user's to change. */
export function actionsOf(subject) {
  const { booking } = subject;
  if (!mayChange(subject)) return null;
  /** @type {(verb: string, open: (subject: Subject) => void) => HTMLElement} */
  const action = (verb, open) => actionButton(verb, booking, () => open(subject));
  if (booking.state === 'pending' && booking.approval?.change)
    return h('div', { class: 'actions' }, action('Withdraw', withdrawChange));
  const isContract = booking.kind === 'contract';
  const extension = booking.repeat ? !isContract && extendSeries : extend;
  return h(
    'div',
    { class: 'actions' },
    isHeld(booking) && booking.end !== null && extension && action('Extend', extension),
    isHeld(booking) && !isContract && !booking.preemptible && action('Resize', resize),
    action(booking.repeat ? 'Release all' : 'Release', release),
  );
}

/**
 * @param {Booking} booking
 * @param {Conflicts} conflicts
 */
function factsOf(booking, conflicts) {
  const { enforcement, placement, gpu_ids: gpus, change } = booking;
  const enforced = enforcement?.state === 'unknown' ? 'Unknown' : booking.enforced ? 'Yes' : 'No';
  return {
    What: `${kindText(booking)} of ${fullSizeText(booking)} in ${booking.pool}`,
    [booking.repeat ? 'Next' : 'When']: timeCell(booking),
    State: stateCell(booking, conflicts),
    'Asked for': change && [
      changeList(booking),
      h('p', { class: 'muted' }, `By ${change.user}. It awaits approval.`),
    ],
    'Booked by': booking.user,
    Note: booking.note,
    Nodes:
      placement &&
      placement + (booking.state === 'scheduled' && !booking.on ? ', unless it is moved' : ''),
    GPUs:
      gpus &&
      some(
        Object.entries(gpus).map(([node, ids]) => `${ids} of ${node}`),
        8,
      ),
    In: booking.reservation,
    QoS: booking.qos,
    Enforced: enforcement && [enforced, enforcement.reason].filter(Boolean).join(': '),
    'To use': enforcement?.submit && h('code', {}, enforcement.submit),
  };
}

/**
 * @param {Subject} subject Its outline is enough.
 * @param {number} [time] In the date of a series that is meant.
 */
export function showParticulars({ booking: { id }, pool, me }, time) {
  dialog(id, (_, signal) => {
    const body = h('div', { class: 'stack' });
    const end = iso(Math.max(now() + DATES_LISTED_FOR, (time ?? 0) + DAY));
    /** @type {() => Promise<[Booking, Conflicts]>} */
    const load = () =>
      Promise.all([
        ask({ op: 'show', id, pool: pool.pool, end }, { signal }),
        ask({ op: 'conflicts', pool: pool.pool }, { signal }),
      ]);
    keepFilled(body, signal, load, ([booking, conflicts]) => {
      const subject = { booking, pool, me };
      return [
        factList(factsOf(booking, conflicts)),
        ...(isHeld(booking) ? dateLists(subject, mayChange(subject), time) : []),
        actionsOf(subject),
      ];
    });
    return body;
  });
}
