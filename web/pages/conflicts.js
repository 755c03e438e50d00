/* Each pool's conflicts, with the set that earmark suggests withdrawing. */
import { asSeen, reasonField, sendButton } from '../booking/acting.js';
import { conflictLink, conflictList } from '../booking/breakage.js';
import { nameCell, timeCell } from '../booking/particulars.js';
import { stateCell, wholeId } from '../booking/state.js';
import { ask, failureOf, suppose } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import { day, parse } from '../lib/time.js';
import { button, dialog, empty, loading, notice, table, trouble } from '../lib/widgets.js';
import { counted, sizeText, some } from '../lib/words.js';

/** @import {Booking, Conflict, Conflicts} from '../lib/types.js' */

const MOST_LISTED = 8;

/** @param {Booking} booking */
const nameOf = (booking) =>
  wholeId(booking) + (booking.occurrence ? ` on ${day(parse(booking.start))}` : '');

/** @param {Booking[]} chosen */
function countText(chosen) {
  const dates = chosen.filter((one) => one.occurrence).length;
  const whole = chosen.length - dates;
  return [
    (whole > 0 || dates === 0) && counted(whole, 'promises'),
    dates > 0 && counted(dates, 'dates'),
  ]
    .filter(Boolean)
    .join(' and ');
}

/**
 * @param {string} pool
 * @param {Booking[]} chosen
 */
function confirmWithdrawal(pool, chosen) {
  // Giving up a date is itself a change to its series, so only the first can name the revision.
  const requests = chosen.map((booking, index) => ({
    op: 'release',
    ...asSeen(booking),
    ...(chosen.findIndex((one) => wholeId(one) === wholeId(booking)) < index && {
      if_revision: undefined,
    }),
  }));
  const what = countText(chosen);
  dialog(`Withdraw ${what}?`, (close, signal) => {
    const reason = reasonField();
    const errors = h('div', { 'aria-live': 'polite' }, loading());
    suppose([...requests, { op: 'conflicts', pool }], { signal }).then(
      (replies) => {
        const { conflicts } = /** @type {Conflicts} */ (replies.at(-1));
        fill(
          errors,
          conflicts.length === 0
            ? notice('good', `Every other promise in ${pool} can then be kept`)
            : notice('warn', `${pool} would still be oversubscribed`, conflictList(conflicts, 3)),
        );
      },
      (error) => fill(errors, trouble(failureOf(error))),
    );
    const names = chosen.map(
      (one) =>
        `${nameOf(one)} (${sizeText(one)}${one.repeat && !one.occurrence ? ', every date' : one.state === 'active' ? ', running now' : ''})`,
    );
    return [
      h('p', {}, `This releases ${some(names, 12)}. It can't be undone.`),
      errors,
      reason.element,
      h(
        'div',
        { class: 'actions' },
        button('Cancel', close, { autofocus: true }),
        sendButton(
          'Withdraw',
          () => ({
            op: 'atomic',
            requests: requests.map((one) => ({ ...one, reason: reason.text() })),
          }),
          `Withdrew ${what} from ${pool}.`,
          { close, errors },
        ),
      ),
    ];
  });
}

/**
 * @param {Conflict[]} conflicts All in one pool.
 * @param {Booking[]} suggested
 * @param {Set<string>} spared The pools and ids that the admin has unticked.
 */
function conflictCard(conflicts, suggested, spared) {
  const { pool } = conflicts[0];
  /** @param {Booking} booking */
  const keyOf = ({ id }) => `${pool}/${id}`;
  const chosen = () => suggested.filter((booking) => !spared.has(keyOf(booking)));
  const withdraw = button('', () => confirmWithdrawal(pool, chosen()), {
    class: 'danger',
    'data-key': `withdraw ${pool}`,
  });
  const count = () => {
    withdraw.textContent = `Withdraw ${countText(chosen())}…`;
    withdraw.disabled = chosen().length === 0;
  };
  /** @param {Booking} booking */
  const tick = (booking) =>
    h('input', {
      type: 'checkbox',
      checked: !spared.has(keyOf(booking)),
      'aria-label': `Withdraw ${nameOf(booking)}`,
      'data-key': keyOf(booking),
      onchange() {
        if (!spared.delete(keyOf(booking))) spared.add(keyOf(booking));
        count();
      },
    });
  count();
  return h(
    'div',
    { class: 'card flush conflict', role: 'group', 'aria-label': `Conflicts in ${pool}` },
    h(
      'div',
      { class: 'stack' },
      h(
        'div',
        { class: 'title' },
        h('h3', {}, pool),
        h(
          'a',
          { href: conflictLink(conflicts[0]), 'data-key': `chart ${pool}` },
          'See it on the chart',
        ),
      ),
      conflictList(conflicts, MOST_LISTED),
      suggested.length > 0 &&
        h(
          'p',
          {},
          suggested.length === 1
            ? 'Withdrawing this would mend it. The most junior promises go first.'
            : 'Withdrawing these would mend it. They are the most junior, and none of them could stay.',
        ),
    ),
    suggested.length > 0 && [
      table(
        `Suggested to withdraw from ${pool}`,
        ['Promise', 'Size', 'When', 'State'],
        suggested,
        (booking) => [
          h('div', { class: 'check' }, tick(booking), nameCell(booking)),
          sizeText(booking),
          timeCell(booking),
          stateCell(booking),
        ],
      ),
      h('div', { class: 'actions' }, withdraw),
    ],
  );
}

/** @param {AbortSignal} signal */
export function conflictCards(signal) {
  const cards = h('div', { class: 'stack' });
  const spared = new Set();
  /** @type {() => Promise<Conflicts>} */
  const load = () => ask({ op: 'conflicts' }, { signal });
  keepFilled(cards, signal, load, ({ conflicts, withdraw }) => {
    if (conflicts.length === 0)
      return h('div', { class: 'card flush' }, empty('Every promise can be kept'));
    return [...new Set(conflicts.map(({ pool }) => pool))].map((name) =>
      conflictCard(
        conflicts.filter(({ pool }) => pool === name),
        withdraw.filter(({ pool }) => pool === name),
        spared,
      ),
    );
  });
  return cards;
}
