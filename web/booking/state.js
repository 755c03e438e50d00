/* Where a promise stands, in words: its state, how it ended, what would change, and its conflicts. */
import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { during, parse, spanOf, when } from '../lib/time.js';
import { badge } from '../lib/widgets.js';
import { capital, counted, fullSizeText, ruleText, sentence, some } from '../lib/words.js';
import { shortText } from './refusal.js';

/** @import {Booking, Conflicts} from '../lib/types.js' */

/** @param {Booking} booking */
export const isOver = ({ state }) => state === 'ended' || state === 'cancelled';

/** @param {Booking} booking */
export const isHeld = ({ state }) => state === 'active' || state === 'scheduled';

/** @param {Booking} booking Its id, without the date if it is one of a series. */
export const wholeId = ({ project, name }) => `${project}/${name}`;

/** @param {Booking} booking Its times, or one date's if it is a series that is not over. */
export function nextSpan(booking) {
  const span = spanOf(booking.next ?? booking);
  // A series has no next date until it is approved.
  const length = booking.state === 'pending' && booking.first?.duration;
  return length ? { start: span.start, end: span.start + length * 1000 } : span;
}

/** @param {Booking} booking One that is over: by whom, and why. */
export function endingText(booking) {
  const { ended_by: by, reason, approval, state } = booking;
  const verb =
    approval?.status === 'rejected' ? 'Rejected' : by === booking.user ? 'Released' : 'Withdrawn';
  if (booking.preempted_by) return `Its place was needed by ${booking.preempted_by}.`;
  if (booking.reclaimed) return 'It was reclaimed, because it stood idle.';
  if (by) return sentence(`${verb} by ${by}${reason ? `: ${reason}` : ''}`);
  if (reason) return sentence(capital(reason));
  return state === 'cancelled' ? 'It lapsed before it was granted.' : 'Its time is up.';
}

/** @param {Booking} booking */
function stateBadge({ state, approval, position }) {
  if (state === 'pending') return badge('Awaits approval', 'warn');
  if (state === 'waiting') return badge(`Number ${position} in line`, 'warn');
  if (approval?.status === 'rejected') return badge('Rejected', 'bad');
  return badge(capital(state), state === 'active' ? 'good' : '');
}

/**
 * When it is short, by how much and why, and whether it is what would be withdrawn.
 * @param {Booking} booking
 * @param {Conflicts} known
 */
function conflictText(booking, { conflicts, withdraw }) {
  const { id, pool } = booking;
  const [first, ...later] = conflicts.filter((one) => one.pool === pool && one.with.includes(id));
  if (!first) return '';
  const others = first.with.filter((other) => other !== id);
  const outages = others.filter((other) => other.startsWith('site/'));
  const causes = [
    ...outages.map((outage) => `the outage ${outage}`),
    ...(first.overdue ?? []).map((lease) => `the overdue ${lease}`),
  ];
  const beside = others.length > 0 ? `, with ${some(others, 3)},` : '';
  const atRisk = withdraw.some((one) => one.pool === pool && wholeId(one) === id);
  return [
    `${pool} is ${shortText(first)}, ${during(spanOf(first))},`,
    causes.length > 0
      ? `because of ${some(causes, 3)}.`
      : `because more is promised${beside} than it has.`,
    later.length > 0 && `It has ${counted(later.length, 'later conflicts')} too.`,
    atRisk
      ? 'This one is at risk of being withdrawn.'
      : 'Others would be withdrawn before this one.',
  ]
    .filter(Boolean)
    .join(' ');
}

/**
 * @param {Booking} booking
 * @param {Conflicts} [conflicts]
 */
export function stateCell(booking, conflicts) {
  const { overdue, tier, reclaim_at: reclaim, state } = booking;
  const conflict = conflicts && isHeld(booking) && conflictText(booking, conflicts);
  const notes = [
    conflict,
    reclaim && `If it stays idle, it is reclaimed on ${when(parse(reclaim))}.`,
    isOver(booking) && endingText(booking),
  ];
  return h(
    'div',
    {},
    h(
      'div',
      { class: 'badges' },
      stateBadge(booking),
      overdue && badge('Overdue', 'bad'),
      conflict && badge('In conflict', 'bad'),
      booking.preemptible && badge('Borrowed'),
      booking.asap && state === 'scheduled' && badge('May move up'),
      tier && !isOver(booking) && badge(`${capital(tier)} tier`),
    ),
    notes.map((note) => note && h('p', { class: 'muted' }, note)),
  );
}

/**
 * What a change that awaits approval would change.
 * @param {Booking} booking With its `change`.
 */
export function changeList(booking) {
  const { change = booking } = booking;
  /** @type {Record<string, (terms: Booking) => string | undefined>} */
  const aspects = {
    Size: fullSizeText,
    Start: ({ start }) => when(parse(start)),
    End: ({ end }) => when(parse(end)),
    Deadline: ({ deadline }) => deadline && when(parse(deadline)),
    Repeats: ({ repeat }) => repeat && ruleText(repeat),
    Nodes: ({ on }) => on,
  };
  /** @type {(label: string, a: Booking, b: Booking) => HTMLElement | false} */
  const skippedOnlyBy = (label, a, b) => {
    const dates = (a.skipped ?? []).filter((start) => !b.skipped?.includes(start));
    const text = some(dates.map(parse).map(when), 6);
    return dates.length > 0 && h('li', {}, `${label}: `, h('strong', {}, text));
  };
  return h(
    'ul',
    { class: 'changes' },
    Object.entries(aspects).map(([name, text]) => {
      const [was, becomes] = [text(booking) ?? 'none', text(change) ?? 'none'];
      return was !== becomes && h('li', {}, `${name}: ${was} → `, h('strong', {}, becomes));
    }),
    skippedOnlyBy('Restores', booking, change),
    skippedOnlyBy('Leaves out', change, booking),
  );
}

/**
 * The promise that a pending change is to, with that as its `change`; or else null.
 * @param {Booking} booking
 * @param {AbortSignal} signal
 * @returns {Promise<Booking | null>}
 */
export async function originalOf(booking, signal) {
  const { id, pool, state, approval } = booking;
  if (state !== 'pending' || !approval?.change) return null;
  /** @type {Booking} */
  const original = await ask({ op: 'show', id, pool }, { signal });
  return { ...original, change: booking };
}
