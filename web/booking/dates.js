/* The dates of a series, each with what may be done to it. */
import { h } from '../lib/dom.js';
import { during, now, parse, spanOf, when } from '../lib/time.js';
import { badge, carefulButton } from '../lib/widgets.js';
import { moveDate, restoreDate } from './changes.js';
import { release } from './release.js';

/** @import {Child} from '../lib/dom.js' */
/** @import {Occurrence} from '../lib/types.js' */
/** @import {Subject} from './acting.js' */

/**
 * @param {string} text The date.
 * @param {Child} mark
 * @param {Record<string, (() => void) | false>} actions By verb.
 */
const dateRow = (text, mark, actions) =>
  h(
    'li',
    {},
    h('span', {}, text, ' ', mark),
    Object.entries(actions).map(
      ([verb, act]) =>
        act &&
        carefulButton(verb, act, {
          class: 'chip',
          'aria-label': `${verb} ${text}`,
          'data-key': `${verb} ${text}`,
        }),
    ),
  );

/**
 * The date that was opened, if one was, and then all that are to come.
 * @param {Subject} subject
 * @param {boolean} mine Whether the user may change it.
 * @param {number} [time] In the date that was opened.
 */
export function dateLists(subject, mine, time = NaN) {
  const { occurrences = [], skipped = [], kind } = subject.booking;
  const movable = mine && kind !== 'contract';
  /** @param {Occurrence} date */
  const kept = (date) =>
    dateRow(during(spanOf(date)), date.nominal && badge('Moved'), {
      Move: movable && parse(date.start) > now() && (() => moveDate(subject, date)),
      Release: mine && (() => release(subject, date)),
    });
  /** @param {string} start */
  const left = (start) =>
    dateRow(when(parse(start)), badge('Left out', 'warn'), {
      Restore: movable && (() => restoreDate(subject, start)),
    });
  const rows = [
    ...occurrences.map((date) => ({ start: date.start, row: kept(date) })),
    ...skipped
      .filter((start) => parse(start) > now())
      .map((start) => ({ start, row: left(start) })),
  ].sort((a, b) => parse(a.start) - parse(b.start));
  const opened = occurrences.find((date) => spanOf(date).start <= time && time < spanOf(date).end);
  /** @type {(title: string, items: HTMLElement[]) => HTMLElement} */
  const list = (title, items) =>
    h(
      'div',
      {},
      h('h3', {}, title),
      h('ul', { class: 'dates', 'aria-label': title, tabindex: mine ? null : 0 }, items),
    );
  return [
    opened && list('This date', [kept(opened)]),
    rows.length > 0 &&
      list(
        'Dates to come',
        rows.map(({ row }) => row),
      ),
  ];
}
