/* The requests that await an admin, each with whether it would still fit. */
import { asSeen, reasonField, sendButton } from '../booking/acting.js';
import { confirmBreakage } from '../booking/breakage.js';
import { actionButton, nameCell, sizeCell, timeCell } from '../booking/particulars.js';
import { isCrowdedOut, shortText } from '../booking/refusal.js';
import { changeList, originalOf } from '../booking/state.js';
import { ApiError, ask, failureOf, writer } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { announceChange, keepFilled } from '../lib/live.js';
import { badge, button, dialog, empty, table, toast, writeTrouble } from '../lib/widgets.js';
import { sentence } from '../lib/words.js';

/** @import {Booking, Failure} from '../lib/types.js' */

/**
 * `failure` is null if it fits. `original` is what it would change.
 * @typedef {{booking: Booking, original: Booking | null, failure?: Failure | null}} Pending
 */

const MOST_TRIED = 50;

/** @param {Booking} booking */
const approval = (booking) => ({ op: 'approve', ...asSeen(booking) });

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Pending[]>}
 */
async function load(signal) {
  /** @type {{promises: Booking[]}} */
  const { promises } = await ask({ op: 'list', state: 'pending' }, { signal });
  return Promise.all(
    promises.map(async (booking, index) => {
      const original = await originalOf(booking, signal);
      if (index >= MOST_TRIED) return { booking, original };
      try {
        await ask({ ...approval(booking), dry_run: true }, { signal });
        return { booking, original, failure: null };
      } catch (error) {
        if (!(error instanceof ApiError) || error.failure.error === 'unavailable') throw error;
        return { booking, original, failure: error.failure };
      }
    }),
  );
}

/**
 * @param {Booking} booking If it is refused, force is offered.
 * @param {boolean} fits
 */
function approveButton(booking, fits) {
  const write = writer();
  const done = () => toast(`Approved ${booking.id}.`);
  const approve = async () => {
    try {
      await write(approval(booking));
      done();
    } catch (error) {
      const failure = failureOf(error);
      if (failure.error === 'refused' && failure.reason !== 'changed')
        confirmBreakage(approval(booking), failure, done);
      else if (!(error instanceof ApiError && error.status === 401))
        dialog(`Approving ${booking.id}`, () => writeTrouble(failure));
    }
    announceChange();
  };
  return actionButton('Approve', booking, approve, fits);
}

/** @param {Booking} booking */
function reject(booking) {
  const { id } = booking;
  dialog(`Reject ${id}?`, (close) => {
    const reason = reasonField();
    reason.input.autofocus = true;
    const errors = h('div');
    const send = sendButton(
      'Reject',
      () => ({ op: 'reject', ...asSeen(booking), reason: reason.text() }),
      `Rejected ${id}.`,
      { close, errors },
    );
    reason.input.addEventListener('keydown', (event) => event.key === 'Enter' && send.click());
    return [reason.element, errors, h('div', { class: 'actions' }, button('Cancel', close), send)];
  });
}

/** @param {Pending['failure']} failure */
function fitCell(failure) {
  if (!failure) return failure === null && badge('It fits', 'good');
  return isCrowdedOut(failure) && failure.conflict
    ? badge(shortText(failure.conflict), 'bad')
    : h('div', {}, badge('Refused', 'bad'), h('p', { class: 'muted' }, sentence(failure.message)));
}

/** @param {AbortSignal} signal */
export function approvals(signal) {
  const card = h('div', { class: 'card flush' });
  const extent = { rows: 0 };
  keepFilled(
    card,
    signal,
    () => load(signal),
    (requests) => {
      if (requests.length === 0) return empty('Nothing awaits approval');
      const columns = ['Request', 'Size', 'When', 'If approved now', 'Actions'];
      return table(
        'Requests',
        columns,
        requests,
        ({ booking, original, failure }) => [
          nameCell(booking),
          sizeCell(booking),
          original ? changeList(original) : timeCell(booking),
          fitCell(failure),
          h(
            'div',
            { class: 'actions' },
            actionButton('Reject', booking, () => reject(booking)),
            approveButton(booking, !failure),
          ),
        ],
        extent,
      );
    },
  );
  return card;
}
