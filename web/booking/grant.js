/* What a yes says. */
import { h } from '../lib/dom.js';
import { mineLink } from '../lib/route.js';
import { day, duration, during, parse, spanOf, when } from '../lib/time.js';
import { notice } from '../lib/widgets.js';
import { counted, fullSizeText, number, ruleText, sizeText, some } from '../lib/words.js';
import { shortText } from './refusal.js';
import { endingText, isOver, nextSpan } from './state.js';

/** @import {Booking} from '../lib/types.js' */

const MOST_WAVES = 4;
const MOST_DATES = 36;

/** @param {string} time */
const dateText = (time) => day(parse(time)).replace(',', '');

/** @param {Booking} contract */
function planSummary(contract) {
  const { plan = [], stages = [], deadline = null } = contract;
  const work = stages.map((stage) => `${sizeText(stage)} for ${duration(stage.duration * 1000)}`);
  return [
    h('p', {}, `${some(work, 4)}, due by ${when(parse(deadline))}`),
    ' ',
    h('p', {}, `Planned in ${counted(plan.length, 'waves')}`),
    ' ',
    h('p', {}, during(spanOf(contract))),
    plan.length > 1 &&
      h(
        'ul',
        { class: 'muted', 'aria-label': 'Waves' },
        plan.slice(0, MOST_WAVES).map((wave) => {
          const { nodes, slot } = stages[wave.stage];
          const size = nodes
            ? { nodes: wave.count }
            : slot
              ? { slots: wave.count, slot }
              : { cores: wave.count };
          return h('li', {}, `${sizeText(size)}: ${during(spanOf(wave))}`);
        }),
        plan.length > MOST_WAVES && h('li', {}, `and ${number(plan.length - MOST_WAVES)} more`),
      ),
  ];
}

/** @param {Booking} series */
const dateList = ({ occurrences = [] }) =>
  occurrences.length > 0 &&
  h(
    'ul',
    { class: 'days', 'aria-label': 'Dates' },
    occurrences.slice(0, MOST_DATES).map(({ start }) => h('li', {}, dateText(start))),
    occurrences.length > MOST_DATES && h('li', {}, 'and later ones'),
  );

/** @param {Booking} booking */
function summary(booking) {
  if (booking.plan) return planSummary(booking);
  const span = nextSpan(booking);
  const length = Number.isFinite(span.end) ? ` for ${duration(span.end - span.start)}` : '';
  return [
    h('p', {}, fullSizeText(booking) + length),
    booking.repeat && h('p', {}, ruleText(booking.repeat)),
    ' ',
    h('p', {}, booking.repeat && 'Next: ', during(span)),
    dateList(booking),
  ];
}

/** @param {Booking} booking How it gets its turn. */
const turnRemarks = ({ state, position, asap, preemptible, preempted, approval }) => [
  state === 'pending' &&
    (approval?.change
      ? 'It stays as it is until an admin approves.'
      : 'It holds nothing until an admin approves it.'),
  position &&
    `It is number ${position} in line, and holds nothing unless room is freed before its start.`,
  asap && state === 'scheduled' && 'It moves up if room is freed, and never back.',
  preemptible && 'It is borrowed, and ends the moment that its place is needed.',
  preempted?.length && `It ends the borrowing of ${some(preempted, 3)}.`,
];

/** @param {Booking} booking */
function remarks(booking) {
  const { conflict, skipped, already_leased: leased, full_at: full } = booking;
  const { start, tier, placement, on, state } = booking;
  const said = [
    ...turnRemarks(booking),
    conflict && `It leaves the pool ${shortText(conflict)} on ${when(parse(conflict.at))}.`,
    skipped?.length && `It skips ${some(skipped.map(dateText), 6)}.`,
    leased?.length && `${some(leased, 3)} would already be using it.`,
    full && full > start && `It has all of them from ${when(parse(full))}.`,
    tier &&
      (tier === 'priority'
        ? "It is within the project's share."
        : "It is beyond the project's share, at normal priority."),
    placement &&
      placement.length < 60 &&
      (on || state === 'active' ? `On ${placement}.` : `On ${placement}, unless it is moved.`),
  ];
  return h('p', { class: 'muted' }, said.filter(Boolean).join(' '));
}

/** @param {Booking} booking The reply to a dry run. */
export function grantNotice(booking) {
  const caveat =
    { pending: "It needs an admin's approval", waiting: 'It would wait in line' }[booking.state] ??
    (booking.conflict && 'It would be granted, with a warning');
  const yes = booking.preemptible ? 'It can be borrowed' : 'It fits';
  return notice(caveat ? 'warn' : 'good', caveat || yes, summary(booking), remarks(booking));
}

/** @param {Booking} booking What was recorded, as it is now. */
export function doneNotice(booking) {
  const { id, kind, state, project } = booking;
  if (isOver(booking)) return notice('plain', `${id} is over`, h('p', {}, endingText(booking)));
  const unheld = { pending: 'Asked for', waiting: 'Waiting for' }[state];
  return notice(
    unheld ? 'plain' : 'good',
    `${unheld ?? (kind === 'outage' ? 'Recorded' : 'Booked')} ${id}`,
    summary(booking),
    remarks(booking),
    h(
      'p',
      {},
      kind === 'outage'
        ? h('a', { href: '#/admin' }, 'See any conflicts')
        : h('a', { href: mineLink(project) }, 'See it in Mine'),
    ),
  );
}
