/* What an outage or a forced request would break, shown before it is recorded. */
import { failureOf, suppose, writer } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { announceChange } from '../lib/live.js';
import { poolLink } from '../lib/route.js';
import { DAY, day, during, iso, parse, spanOf } from '../lib/time.js';
import {
  button,
  carefulButton,
  dialog,
  loading,
  notice,
  trouble,
  writeTrouble,
} from '../lib/widgets.js';
import { counted, sentence, sizeText, some } from '../lib/words.js';
import { isCrowdedOut, shortText } from './refusal.js';
import { wholeId } from './state.js';

/** @import {Booking, Conflict, Conflicts, Failure, Request} from '../lib/types.js' */

/** @typedef {Conflicts & {booking: Booking, anyway: Set<string>}} Breakage */

const MOST_LISTED = 4;

/**
 * The conflicts that the request would start or make worse, and what would then be withdrawn.
 * `anyway` has the ids that are suggested even without it.
 * @param {Request} request
 * @param {{force?: boolean, signal?: AbortSignal}} options
 * @returns {Promise<Breakage>}
 */
export async function findBreakage(request, options) {
  const question = { op: 'conflicts', pool: request.pool };
  /** @type {[Conflicts, Booking, Conflicts]} */
  const [before, booking, after] = await suppose([question, request, question], options);
  const known = new Set(before.conflicts.map((conflict) => JSON.stringify(conflict)));
  const conflicts = after.conflicts.filter((conflict) => !known.has(JSON.stringify(conflict)));
  const involved = new Set(conflicts.flatMap((conflict) => conflict.with));
  const withdraw = after.withdraw.filter((one) => involved.has(wholeId(one)));
  return { booking, conflicts, withdraw, anyway: new Set(before.withdraw.map(({ id }) => id)) };
}

/**
 * @param {Conflict[]} conflicts
 * @param {number} most
 * @param {string} [self] An id to leave out.
 */
export const conflictList = (conflicts, most, self) =>
  h(
    'ul',
    { class: 'conflicts' },
    conflicts.slice(0, most).map((conflict) =>
      h(
        'li',
        {},
        h('strong', {}, shortText(conflict)),
        ' ',
        h('p', {}, during(spanOf(conflict))),
        h(
          'p',
          { class: 'muted' },
          some(
            conflict.with.filter((id) => id !== self),
            6,
          ),
        ),
      ),
    ),
    conflicts.length > most &&
      h('li', {}, `and ${counted(conflicts.length - most, 'later conflicts')}`),
  );

/** @param {Breakage} breakage */
export function breakageNotice({ booking, conflicts, withdraw, anyway }) {
  if (conflicts.length === 0) return notice('good', 'It breaks no promise');
  return notice(
    'warn',
    'Not every promise could be kept',
    conflictList(conflicts, MOST_LISTED, booking.id),
    withdraw.length > 0 &&
      h(
        'p',
        {},
        'To mend it, earmark would suggest withdrawing ',
        some(
          withdraw.map((one) =>
            one.id === booking.id
              ? 'this one'
              : `${wholeId(one)} (${sizeText(one)}${one.occurrence ? ` on ${day(parse(one.start))}` : ''}${anyway.has(one.id) ? ', for a conflict that is already there' : ''})`,
          ),
          6,
        ),
        '. Nothing is withdrawn until an admin says so.',
      ),
  );
}

/**
 * Shows what the request will break, and sends it only if the admin then says so.
 * @param {Request} request
 * @param {Failure | null} overridden The refusal, or null if it needs no force.
 * @param {(booking: Booking) => void} done
 */
export function confirmBreakage(request, overridden, done) {
  const force = overridden !== null;
  dialog(force ? 'Force it?' : 'Record the outage?', (close, signal) => {
    const body = h('div', { class: 'stack', 'aria-live': 'polite' }, loading());
    const write = writer();
    const confirm = carefulButton(
      force ? 'Force it' : 'Record it',
      async () => {
        try {
          done(await write({ ...request, force }));
          close();
          announceChange();
        } catch (error) {
          fill(body, writeTrouble(failureOf(error)));
        }
      },
      { class: 'danger', disabled: true },
    );
    findBreakage(request, { force, signal }).then(
      (breakage) => {
        fill(body, breakageNotice(breakage));
        confirm.disabled = false;
      },
      (error) => fill(body, trouble(failureOf(error))),
    );
    return [
      force &&
        h(
          'p',
          {},
          isCrowdedOut(overridden)
            ? 'This records it although it was refused.'
            : `This overrides a refusal: ${sentence(overridden.message)}`,
        ),
      body,
      h('div', { class: 'actions' }, button('Cancel', close, { autofocus: true }), confirm),
    ];
  });
}

/** @param {Conflict} conflict Its pool's page, with the conflict in the middle. */
export function conflictLink(conflict) {
  const { start, end } = spanOf(conflict);
  const length = Math.min(Math.max(end - start, DAY), 60 * DAY);
  return poolLink(conflict.pool, { from: iso(start - length), to: iso(start + 2 * length) });
}
