/* Why a request was refused, what is in its way, and what would be granted. */
import { holdersOf } from '../chart/model.js';
import { holderList } from '../chart/readout.js';
import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { during, parse, when } from '../lib/time.js';
import { button, notice } from '../lib/widgets.js';
import { capital, counted, sentence, unitOf } from '../lib/words.js';
import { TURNS } from './draft.js';

/** @import {Booking, Failure, Gantt, Offers, Pool, Shortage, Span} from '../lib/types.js' */

/** @typedef {keyof Offers} Offer */
/** @typedef {{span: Span, holders: Booking[]}} Blockage */

/** @param {{short_by: number, unit?: string}} shortage */
export const shortText = ({ short_by, unit = 'nodes' }) => `${counted(short_by, unit)} short`;

/** @type {Record<string, string>} */
const TITLES = {
  followed: 'Its leases are the jobs that the scheduler runs',
  horizon: 'Too far ahead',
  access: 'Not open to you',
  qos: 'It needs another QoS',
  max_duration: 'Longer than the project may book',
  max_nodes: 'More than the project may hold',
  max_gpus: 'More GPUs than the project may hold',
  max_booked: 'More than members may book ahead',
  lending: 'This pool lends nothing',
  reservations_per_year: 'No reservations left this year',
  quota: "Over the project's quota",
  public_share: 'It reaches into the public share',
  nodes_taken: 'Those nodes are taken',
  no_placement: 'No place was found for it',
  no_plan: 'No plan meets the deadline',
  headroom: 'The last nodes are kept for admins',
};

/** @param {Failure} refusal Only a lack of room is other promises' doing. */
export const isCrowdedOut = ({ reason = '' }) =>
  ['capacity', 'nodes_taken', 'no_placement', 'no_plan', 'headroom'].includes(reason);

/**
 * @param {Failure} refusal
 * @returns {[Offer, string][]}
 */
function offerLabels({ offers = {}, asked = { start: '', end: null } }) {
  const { size, end, start, deadline, reservation, skip_conflicts: skip } = offers;
  /** @type {[Offer, string | 0 | false | null | undefined][]} */
  const labels = [
    ['reservation', reservation && `Use the reservation ${reservation}`],
    ['size', size && `Make it ${counted(size, unitOf(asked))}`],
    ['end', end && `End ${when(parse(end))}`],
    ['start', start && `Start ${when(parse(start))}`],
    ['deadline', deadline && `Finish by ${when(parse(deadline))}`],
    ['skip_conflicts', skip && "Skip the times that don't fit"],
    ['qos', offers.qos && `Use the QoS ${offers.qos}`],
    ['first_available', offers.first_available && 'Take nodes as they free up'],
    ['asap', offers.asap && TURNS.asap],
    ['waitlist', offers.waitlist && TURNS.waitlist],
    ['preemptible', offers.preemptible && TURNS.preemptible],
  ];
  return labels.flatMap(([offer, label]) => (label ? [[offer, label]] : []));
}

/**
 * @param {Failure} refusal
 * @param {Offer[] | undefined} offered The only offers to show, if not all.
 * @param {(offer: Offer) => void} [take]
 */
export function refusalNotice(refusal, offered, take) {
  const { reason = '', conflict, message } = refusal;
  const offers = offerLabels(refusal).filter(([offer]) => offered?.includes(offer) ?? true);
  const short =
    isCrowdedOut(refusal) && conflict
      ? `${shortText(conflict)} on ${when(parse(conflict.at))}.`
      : '';
  return notice(
    'bad',
    TITLES[reason] ?? "It doesn't fit",
    h('p', {}, short || sentence(message.replace(/^(the|it|a) /, capital))),
    offers.length > 0 &&
      h(
        'div',
        { class: 'offers', role: 'group', 'aria-label': 'What would fit' },
        offers.map(([offer, label]) => button(label, () => take?.(offer), { 'data-key': offer })),
      ),
  );
}

/**
 * Who holds the pool when it is first short, and until when it stays so.
 * @param {Pool} pool
 * @param {Shortage} shortage
 * @param {Record<string, unknown>} need The fields of a `fit` for what is lacking.
 * @param {number} limit The request's own end.
 * @returns {Promise<Blockage>}
 */
export async function findBlockage(pool, shortage, need, limit) {
  const instant = { pool: pool.pool, start: shortage.at, duration: 1 };
  /** @type {[Gantt, {start: string | null}]} */
  const [gantt, relief] = await Promise.all([
    // If the shortage is now, its one second may be over by the time that this arrives.
    ask({ op: 'gantt', ...instant, duration: '1m' }),
    ask({ op: 'fit', find: 'start', ...instant, ...need }),
  ]);
  const start = parse(shortage.at);
  return {
    span: { start, end: Math.max(start + 1, Math.min(limit, parse(relief.start))) },
    holders: holdersOf(gantt, pool).filter((one) =>
      shortage.more
        ? !one.preemptible && parse(one.start) <= start
        : shortage.with.includes(one.id),
    ),
  };
}

/**
 * @param {Blockage} blockage
 * @param {Pool} pool
 */
export function blockageNote({ span, holders }, pool) {
  if (holders.length === 0) return null;
  return h(
    'div',
    { class: 'blockage', role: 'group', 'aria-label': 'In the way' },
    h(
      'p',
      {},
      h('strong', {}, 'In the way '),
      h('span', { class: 'muted' }, span.end - span.start > 1000 ? during(span) : when(span.start)),
    ),
    holderList(holders, pool),
  );
}
