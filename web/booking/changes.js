/* The dialogs that extend and resize a promise, and that move or restore a date of a series. */
import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import {
  DAY,
  HOUR,
  day,
  duration,
  during,
  iso,
  local,
  localDate,
  now,
  parse,
  spanOf,
  when,
} from '../lib/time.js';
import { button, field, form, notice, toast } from '../lib/widgets.js';
import { countOf, counted, fullSizeText, sizeText, unitOf, unitText } from '../lib/words.js';
import { asSeen, promiseDialog } from './acting.js';
import { grantNotice } from './grant.js';
import { findBlockage } from './refusal.js';
import { Trial } from './trial.js';

/** @import {Child} from '../lib/dom.js' */
/** @import {Booking, Failure, Occurrence} from '../lib/types.js' */
/** @import {Subject} from './acting.js' */
/** @import {Offer} from './refusal.js' */

/**
 * @typedef {object} Change
 * @property {Child[]} controls
 * @property {(changed: Booking) => string} success
 * @property {(refusal: Failure) => void} [take] Takes up the offer.
 * @property {(granted: Booking) => Child} [describe] In place of the plain yes.
 * @property {(granted: Booking) => string | false} [verb] In place of the dialog's.
 */

const TIME = { type: 'datetime-local', max: '9999-12-31T23:59' };

/**
 * A dialog that tries an `update` as it is edited.
 * @param {Subject} subject
 * @param {string} verb
 * @param {Offer[]} offered The offers that are about this change.
 * @param {(booking: Booking, update: (fields: Record<string, unknown> | null) => void,
 *   signal: AbortSignal) => Change} make
 */
function updateDialog({ booking: seen, pool, me }, verb, offered, make) {
  promiseDialog(`${verb} ${seen.id}`, seen, (booking, close, signal) => {
    /** @type {Trial} */
    const trial = new Trial({
      pool,
      admin: me.admin,
      signal,
      describe: (granted) => made.describe?.(granted) || grantNotice(granted),
      verb: (granted) =>
        granted?.state === 'pending'
          ? 'Ask for approval'
          : (granted && made.verb?.(granted)) || verb,
      offered,
      take: (_, refusal) => made.take?.(refusal),
      blockage(conflict, asked) {
        const count =
          offered.includes('size') && asked ? countOf(asked) - countOf(booking) : countOf(booking);
        const unit = unitOf(booking);
        const need = {
          project: booking.project,
          [unit]: count,
          slot: unit === 'slots' ? booking.slot : undefined,
          spread: booking.spread,
        };
        return findBlockage(pool, conflict, need, parse(asked?.end ?? null));
      },
      done(changed) {
        close();
        toast(
          changed.state === 'pending'
            ? `The change to ${changed.id} awaits approval.`
            : made.success(changed),
        );
      },
    });
    trial.rest(null);
    const made = make(
      booking,
      (fields) =>
        fields ? trial.ask({ op: 'update', ...asSeen(booking), ...fields }) : trial.rest(null),
      signal,
    );
    return form(
      { class: 'stack', novalidate: true },
      () => trial.send(),
      made.controls,
      trial.element,
    );
  });
}

/**
 * For a dialog in which an end is put off, and might be brought forward by mistake.
 * @param {number} current
 * @param {(granted: Booking) => number} endOf
 * @returns {Pick<Change, 'describe' | 'verb'>}
 */
const shortening = (current, endOf) => ({
  verb: (granted) => endOf(granted) < current && 'Shorten',
  describe: (granted) =>
    endOf(granted) < current &&
    notice(
      'warn',
      `This shortens it by ${duration(current - endOf(granted))}`,
      h('p', {}, 'Others may then book the time that it gives up.'),
    ),
});

/**
 * The furthest that a promise can go, kept up to date.
 * @param {Booking} booking
 * @param {'size' | 'end'} find
 * @param {AbortSignal} signal
 * @param {(found: {size: number, end: string | null}) => Child[]} render
 */
function limitNote({ id, pool }, find, signal, render) {
  const note = h('div', { class: 'limit' });
  const load = async () => {
    /** @type {{size: number, end: string | null}} */
    const { size, end } = await ask({ op: 'fit', id, pool, find }, { signal });
    return { size, end };
  };
  keepFilled(note, signal, load, render);
  return note;
}

/** @type {(label: string, value: string) => HTMLElement} */
const figure = (label, value) =>
  h('p', {}, h('span', { class: 'muted' }, label), ' ', h('strong', {}, value));

/** @param {Subject} subject A contract's deadline is what moves. */
export function extend(subject) {
  const name = subject.booking.deadline ? 'deadline' : 'end';
  /** @param {Booking} booking */
  const endOf = ({ deadline, end }) => parse(deadline ?? end);
  updateDialog(subject, 'Extend', [name], (booking, update, signal) => {
    const current = endOf(booking);
    const input = h('input', { ...TIME, value: local(current), autofocus: true });
    /** @param {number} time */
    const set = (time) => {
      input.value = local(time);
      update({ [name]: iso(time) });
    };
    input.addEventListener('input', () =>
      update(input.value ? { [name]: iso(parse(input.value)) } : null),
    );
    const limit =
      name === 'end' &&
      limitNote(booking, 'end', signal, ({ end }) => [
        figure('Latest possible end', end === null ? 'Nothing limits it' : when(parse(end))),
        end !== null &&
          (parse(end) > current
            ? button('Use this', () => set(parse(end)), { 'data-key': 'limit' })
            : h('span', { class: 'muted' }, 'It is there already.')),
      ]);
    const steps = h(
      'span',
      {},
      [HOUR, DAY, 7 * DAY].map((step) =>
        button(
          `+${duration(step)}`,
          () => set(Math.max(now(), parse(input.value) || current) + step),
          { class: 'chip' },
        ),
      ),
    );
    return {
      controls: [
        h(
          'p',
          {},
          `It has ${sizeText(booking)} of ${booking.pool}, ${name === 'end' ? 'until' : 'due by'} ${when(current)}.`,
        ),
        limit,
        field(`New ${name}`, input, steps),
      ],
      take: ({ offers }) => set(parse(offers?.[name] ?? null)),
      success: (changed) =>
        `${changed.id} now ends ${name === 'end' ? 'on' : 'by'} ${when(endOf(changed))}.`,
      ...shortening(current, endOf),
    };
  });
}

/** @param {Subject} subject */
export function extendSeries(subject) {
  /** @param {Booking} series */
  const endOf = ({ end }) => parse(end);
  /** @param {Booking} series */
  const lastText = (series) => `last date ends on ${when(endOf(series))}`;
  updateDialog(subject, 'Extend', [], (booking, update) => {
    const input = h('input', {
      type: 'date',
      max: '9999-12-31',
      value: localDate(endOf(booking)),
      autofocus: true,
    });
    input.addEventListener('input', () =>
      update(input.value ? { end: `${input.value} 23:59:59` } : null),
    );
    const { verb, describe } = shortening(endOf(booking), endOf);
    return {
      controls: [h('p', {}, `Its ${lastText(booking)}.`), field('New last day', input)],
      verb,
      describe: (granted) =>
        describe?.(granted) ||
        (granted.state !== 'pending' &&
          notice('good', 'It fits', h('p', {}, `Its ${lastText(granted)}.`))),
      success: (changed) => `${changed.id} now runs until ${day(endOf(changed))}.`,
    };
  });
}

/**
 * @param {Subject} subject
 * @param {Occurrence} date
 */
export function moveDate(subject, date) {
  updateDialog(subject, 'Move', [], (booking, update) => {
    const { start, end } = spanOf(date);
    const input = h('input', { ...TIME, value: local(start), autofocus: true });
    const moved = () =>
      during({ start: parse(input.value), end: parse(input.value) + end - start });
    input.addEventListener('input', () =>
      update(input.value ? { occurrence: date.start, start: iso(parse(input.value)) } : null),
    );
    return {
      controls: [
        h('p', {}, `This moves only ${during({ start, end })}.`),
        field('New start', input),
      ],
      describe: ({ state }) =>
        state !== 'pending' && notice('good', 'It fits', h('p', {}, moved())),
      success: () => `Moved that date of ${booking.id} to ${moved()}.`,
    };
  });
}

/**
 * @param {Subject} subject
 * @param {string} start Of a date that is left out.
 */
export function restoreDate(subject, start) {
  updateDialog(subject, 'Restore', [], (booking, update) => {
    update({ occurrence: start, restore: true });
    return {
      controls: [h('p', {}, `This books ${when(parse(start))} again.`)],
      describe: ({ state }) => state !== 'pending' && notice('good', 'It fits'),
      success: () => `Restored ${booking.id} on ${when(parse(start))}.`,
    };
  });
}

/** @param {Subject} subject */
export function resize(subject) {
  updateDialog(subject, 'Resize', ['size'], (booking, update, signal) => {
    const unit = unitOf(booking);
    const input = h('input', {
      type: 'number',
      min: 1,
      inputmode: 'numeric',
      value: countOf(booking),
      autofocus: true,
    });
    const tryIt = () =>
      update(input.value ? { [unit]: Number(input.value), spread: booking.spread } : null);
    /** @param {number} count */
    const set = (count) => {
      input.value = String(count);
      tryIt();
    };
    input.addEventListener('input', tryIt);
    return {
      controls: [
        h('p', {}, `It has ${fullSizeText(booking)} of ${booking.pool}.`),
        limitNote(booking, 'size', signal, ({ size }) => [
          figure('Largest possible size', counted(size, unit)),
          size > countOf(booking) && button('Use this', () => set(size), { 'data-key': 'limit' }),
        ]),
        field(`How many ${unitText(unit)}`, input),
      ],
      take: ({ offers }) => set(offers?.size ?? 1),
      success: (changed) => `${changed.id} now has ${sizeText(changed)}.`,
    };
  });
}
