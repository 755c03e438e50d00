/* The dialogs that give up a promise, one date of it, or a change to it. */
import { nothing, suppose } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import { during, iso, now, parse, spanOf } from '../lib/time.js';
import { button, dialog } from '../lib/widgets.js';
import { amountsOf, counted } from '../lib/words.js';
import { asSeen, promiseDialog, reasonField, sendButton } from './acting.js';
import { isHeld } from './state.js';

/** @import {Booking, Forecast, Occurrence, Pool, Request} from '../lib/types.js' */
/** @import {Subject} from './acting.js' */

/**
 * The least and the most by which the second has more free than the first.
 * @param {Forecast} before
 * @param {Forecast} after
 */
function gains(before, after) {
  const { right } = d3.bisector((/** @type {{start: string}} */ step) => step.start);
  /** @type {(forecast: Forecast, time: string) => number} */
  const freeAt = ({ steps }, time) => steps[Math.max(0, right(steps, time) - 1)].free;
  const [least = 0, most = 0] = d3.extent(
    [...before.steps, ...after.steps],
    ({ start }) => freeAt(after, start) - freeAt(before, start),
  );
  return { least, most };
}

/**
 * What others gain, which is less than its size where a lease or a reservation stays behind.
 * @param {Request} request The release.
 * @param {Booking} booking
 * @param {Occurrence} part The date that it is for, or else the next or the whole.
 * @param {Pool} pool
 * @param {AbortSignal} signal
 */
async function freedText(request, booking, part, pool, signal) {
  const size = amountsOf(booking.plan || !booking.repeat ? booking : part, pool);
  const unit = size.gpus && booking.kind !== 'outage' ? 'gpus' : booking.nodes ? 'nodes' : 'cores';
  const start = Math.max(now(), parse(part.start));
  const end = iso(Math.max(start + 60_000, parse(part.end)));
  const forecast = { op: 'forecast', pool: pool.pool, unit, start: iso(start), end };
  /** @type {[Forecast, Booking, Forecast]} */
  const [before, , after] = await suppose([forecast, request, forecast], { signal });
  const { least, most } = gains(before, after);
  const freed = most > 0 ? `${least < most ? 'up to ' : ''}${counted(most, unit)}` : 'nothing';
  const why = { lease: ' The rest stays reserved.', reservation: ' Leases that are in it stay.' };
  const rest =
    least < size[unit] && Object.entries(why).find(([kind]) => kind === booking.kind)?.[1];
  return `That frees ${freed} in ${pool.pool} for others.${rest || ''}`;
}

/** @param {Booking} booking */
function effectText({ state, repeat }) {
  if (state === 'pending') return 'The request for approval is taken back.';
  if (state === 'waiting') return 'It gives up its place in line.';
  if (repeat)
    return "All its dates are given up. This can't be undone. To give up just one, open it by its name.";
  return `It ${state === 'active' ? 'ends now' : 'will be cancelled'}. This can't be undone.`;
}

/**
 * @param {Subject} subject
 * @param {Occurrence} [date] The only one to give up.
 */
export function release({ booking: seen, pool, me }, date) {
  const { id } = seen;
  const what = date ? `${id} on ${during(spanOf(date))}` : id;
  promiseDialog(`Release ${what}?`, seen, (booking, close, signal) => {
    const [freed, errors] = [h('div', { class: 'freed' }), h('div')];
    const reason = reasonField();
    const occurrence = date && (date.arrival ?? date.start);
    const request = { op: 'release', ...asSeen(booking), occurrence };
    if (isHeld(booking) && !booking.preemptible) {
      const load = () =>
        freedText(
          { ...request, if_revision: undefined },
          booking,
          date ?? booking.next ?? booking,
          pool,
          signal,
        ).catch(nothing);
      keepFilled(freed, signal, load, (text) => h('p', {}, text));
    }
    const verb = date ? 'Release this date' : booking.repeat ? 'Release all' : 'Release';
    return [
      h('p', {}, date ? 'Its other dates stay as they are.' : effectText(booking)),
      freed,
      booking.user !== me.user && reason.element,
      errors,
      h(
        'div',
        { class: 'actions' },
        button('Keep it', close, { autofocus: true }),
        sendButton(verb, () => ({ ...request, reason: reason.text() }), `Released ${what}.`, {
          close,
          errors,
        }),
      ),
    ];
  });
}

/** @param {Subject} subject A change that awaits approval, which has the id of its promise. */
export function withdrawChange({ booking }) {
  const { id } = booking;
  dialog(`Withdraw the change to ${id}?`, (close) => {
    const errors = h('div');
    const request = () => ({ op: 'release', ...asSeen(booking), pending_change: true });
    return [
      h('p', {}, 'The promise stays as it is.'),
      errors,
      h(
        'div',
        { class: 'actions' },
        button('Keep it', close, { autofocus: true }),
        sendButton('Withdraw', request, `Withdrew the change to ${id}.`, { close, errors }),
      ),
    ];
  });
}
