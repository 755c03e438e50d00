/* The booking form beside a pool's chart. */
import { ApiError, ask, newKey, nothing, suppose } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { keepFilled, successive } from '../lib/live.js';
import { DAY, duration, iso, local, localDate, parse, spanOf } from '../lib/time.js';
import { carefulButton, form, segments, toast } from '../lib/widgets.js';
import { joinAdvice } from '../lib/words.js';
import {
  KINDS,
  deadlineOf,
  editFor,
  editToSpan,
  exceptions,
  lackOf,
  laterStages,
  requestOf,
  sizeOf,
  startOf,
} from './draft.js';
import { fieldsOf, showDerived } from './fields.js';
import { doneNotice, grantNotice } from './grant.js';
import { findBlockage } from './refusal.js';
import { sketchOf } from './sketch.js';
import { Trial } from './trial.js';

/** @import {Sketch} from '../chart/axis.js' */
/** @import {Booking, Failure, Me, Pool, Request, Shortage, Span} from '../lib/types.js' */
/** @import {Draft} from './draft.js' */
/** @import {Editor} from './controls.js' */

/** @type {Record<string, {about: string, verb: string}>} */
const WORDING = {
  lease: { about: 'Room for work, held from its start to its end.', verb: 'Book lease' },
  reservation: { about: "Room set aside for your project's leases.", verb: 'Book reservation' },
  series: { about: 'A reservation that repeats.', verb: 'Book series' },
  contract: { about: 'Work with a deadline. earmark picks the time.', verb: 'Book contract' },
  outage: { about: 'See what an outage would break, then record it.', verb: 'Record outage' },
};

/** @type {Record<string, string>} By the state that it would have. */
const VERBS = { pending: 'Ask for approval', waiting: 'Wait in line' };

const OCCURRENCES_DRAWN_FOR = 366 * DAY;

/**
 * A series as it would be booked, with its first occurrences.
 * @param {Request} request
 * @param {number} start
 * @param {Record<string, unknown>} [change]
 */
async function supposeSeries(request, start, change) {
  const name = request.name ?? newKey();
  const id = `${request.project}/${name}`;
  const show = { op: 'show', id, pool: request.pool, end: iso(start + OCCURRENCES_DRAWN_FOR) };
  /** @type {[Booking, Booking]} */
  const [, shown] = await suppose([{ ...request, name, ...change }, show]);
  return shown;
}

/**
 * The server offers `asap` only for a length, but the form can turn an end into one.
 * @param {unknown} error For a `catch`. It is thrown on.
 */
function offerAsap(error) {
  const offers = error instanceof ApiError && error.failure.asked?.end && error.failure.offers;
  if (offers && offers.start) offers.asap = true;
  throw error;
}

/**
 * @param {Pool} pool
 * @param {Draft} draft
 * @param {Shortage} conflict
 * @param {Failure['asked']} asked
 */
function blockageOf(pool, draft, conflict, asked) {
  const contract = draft.kind === 'contract';
  const stage = (contract && [draft, ...laterStages(draft)][conflict.stage ?? 0]) || draft;
  const { project, on, reservation } = requestOf(draft, pool.pool);
  const need = {
    project,
    on,
    reservation,
    kind: draft.kind === 'lease' ? 'lease' : 'reservation',
    ...sizeOf(draft, (contract && stage.gang) || stage.count),
  };
  return findBlockage(pool, conflict, need, asked ? parse(asked.end) : deadlineOf(draft));
}

/**
 * @param {{pool: Pool, me: Me, projects: string[], draft: Draft, signal: AbortSignal}} setting
 * @param {{edited: () => void, sent: () => void,
 *   sketched: (sketch: Sketch | null, blockers: string[]) => void}} on
 */
export function bookingForm({ pool, me, projects, draft, signal }, on) {
  const controls = h('div', { class: 'stack' });
  const about = h('p', { class: 'muted' });
  /** @type {Booking['occurrences']} */
  let occurrences;

  const nextView = successive(signal);

  /** @param {Request} request A series comes with its dates, which are drawn even if it is refused. */
  async function dryRun(request) {
    const convertible = request.end && !request.first_available && !draft.turn;
    if (!request.repeat)
      return ask({ ...request, dry_run: true }).catch(convertible ? offerAsap : undefined);
    const fitting = supposeSeries(request, startOf(draft), { skip_conflicts: true }).catch(nothing);
    try {
      /** @type {Booking} */
      const granted = await ask({ ...request, dry_run: true });
      return { ...granted, occurrences: (await fitting)?.occurrences };
    } finally {
      const series = await fitting;
      occurrences = series
        ? withSkipped(series, !request.skip_conflicts, exceptions(draft))
        : undefined;
    }
  }

  const trial = new Trial({
    pool,
    admin: me.admin,
    signal,
    dryRun,
    describe: grantNotice,
    verb: (granted) => VERBS[granted?.state ?? ''] ?? WORDING[draft.kind].verb,
    take: (offer, refusal) => editor.rebuild(editFor(draft, offer, refusal)),
    blockage: (conflict, asked) => blockageOf(pool, draft, conflict, asked),
    done(booking) {
      draft.booked = booking.id;
      tryDraft();
      on.sent();
      if (signal.aborted) toast(`Your request was recorded as ${booking.id}.`);
    },
    awaiting(key) {
      if (key === draft.sent) return;
      draft.sent = key;
      on.sent();
    },
    answered(outcome) {
      const { granted, failure } = outcome;
      const times =
        draft.kind === 'series' ? (occurrences?.[0] ?? granted?.next) : (granted ?? failure?.asked);
      const span = times && spanOf(times);
      // The controls say what is asked, and only the answer how much later it could start.
      const start = span && draft.turn !== 'asap' ? span.start : startOf(draft);
      const end = draft.end ? parse(draft.end) : span ? start + span.end - span.start : NaN;
      const length = end - start;
      if (granted || failure) {
        showDerived(controls, draft, {
          end: local(end),
          length: length > 0 && length < Infinity ? duration(length) : '',
        });
      }
      on.sketched(
        sketchOf({ ...outcome, occurrences }, draft, pool),
        failure?.conflict?.with ?? [],
      );
    },
  });

  /** @param {AbortSignal} view What was booked, as it is now. */
  function bookedNote(view) {
    const note = h('div');
    const show = { op: 'show', id: draft.booked, pool: pool.pool, duration: '366d' };
    keepFilled(note, view, () => ask(show, { signal: view }), doneNotice);
    return h(
      'div',
      { class: 'stack' },
      note,
      carefulButton('Book another like it', () => editor.rebuild({ name: '' })),
    );
  }

  function lack() {
    const [time] = editor.unfinished;
    if (!me.admin && projects.length === 0) return joinAdvice(me);
    return time ? `Fill in the ${time}${time === 'start' ? ', or press Now' : ''}.` : lackOf(draft);
  }

  function tryDraft() {
    const view = nextView();
    const lacking = lack();
    element.classList.toggle('done', Boolean(draft.booked));
    if (draft.booked) trial.rest(bookedNote(view));
    else if (lacking) trial.rest(h('p', { class: 'lack' }, lacking));
    else trial.ask(requestOf(draft, pool.pool), draft.sent || undefined);
  }

  function render() {
    about.textContent = WORDING[draft.kind].about;
    fill(controls, fieldsOf(editor));
  }

  /** @type {Editor} */
  const editor = {
    draft,
    pool,
    me,
    projects,
    more: false,
    unfinished: new Set(),
    edit(change) {
      for (const name of Object.keys(change)) editor.unfinished.delete(name);
      Object.assign(draft, change, { booked: '', sent: '' });
      tryDraft();
      on.edited();
    },
    rebuild(change) {
      editor.unfinished.clear();
      editor.edit(change);
      render();
    },
  };

  const kinds = me.admin ? { ...KINDS, outage: 'Outage' } : KINDS;
  const element = form(
    { class: 'card stack booking', 'aria-label': 'Book', novalidate: true },
    () => trial.send(),
    h('h2', {}, `Book on ${pool.pool}`),
    segments('Kind', kinds, draft.kind, (kind) => editor.rebuild({ kind, turn: '' })),
    about,
    controls,
    trial.element,
  );
  render();
  tryDraft();
  return {
    element,
    setTimes: (/** @type {Span} */ span) =>
      trial.sending || editor.rebuild(editToSpan(draft, span)),
  };
}

/**
 * @param {Booking} series
 * @param {boolean} wanted Whether those that it skips are part of what was asked.
 * @param {string[]} except The dates that were not.
 */
function withSkipped({ occurrences = [], skipped = [] }, wanted, except) {
  const last = occurrences.at(-1);
  if (!wanted || !last) return occurrences;
  const length = spanOf(last).end - spanOf(last).start;
  return [
    ...occurrences,
    ...skipped
      .filter((start) => !except.includes(localDate(parse(start))))
      .map((start) => ({ start, end: iso(parse(start) + length) })),
  ].sort((a, b) => parse(a.start) - parse(b.start));
}
