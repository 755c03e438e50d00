/* `forecast` and `gantt` replies, in the shapes that the charts draw from. */
import { parse } from '../lib/time.js';
import { amountsOf, usualUnit } from '../lib/words.js';
import { assignGpus, assignLanes } from './lanes.js';

/** @import {Booking, Forecast, Gantt, Load, Me, Pool, Span, Unit} from '../lib/types.js' */

/** @typedef {Load & Span} Step */
/** @typedef {{capacity: number, kept: number, unit: Unit, steps: Step[]}} Usage */
/**
 * It takes `depth` of its row's `lanes`, from `lane` down.
 * @typedef {Span & {booking: Booking, cores?: number, gpus?: number, gpuIds?: string, lane: number,
 *   depth: number, lanes: number}} Bar
 */
/** @typedef {{label: string, bars: Bar[]}} Row */
/** @typedef {{byNode: Row[], byPromise: Row[]}} Holdings */

/** @type {(pool: Pool, me: Me, unit: Unit) => number} The headroom that the user can't book. */
export const keptFrom = (pool, me, unit) =>
  me.admin ? 0 : amountsOf({ nodes: pool.headroom }, pool)[unit];

/** @type {(free: number, kept: number) => number} It is negative only if the pool is short. */
const lessKept = (free, kept) => (free < 0 ? free : Math.max(0, free - kept));

/**
 * What the user could book now, in the pool's usual unit.
 * @param {Pool} pool
 * @param {Me} me
 */
export const freeNow = (pool, me) =>
  lessKept((pool.gpu_use ?? pool).free, keptFrom(pool, me, usualUnit(pool)));

/** @type {(forecast: Forecast, pool: Pool, me: Me) => Usage} `free` is what the user could book. */
export function usageOf({ capacity, unit, steps, end }, pool, me) {
  const kept = keptFrom(pool, me, unit);
  const times = [...steps.map((step) => parse(step.start)), parse(end)];
  return {
    capacity,
    kept,
    unit,
    steps: steps.map(({ leased, reserved, down, free }, index) => ({
      leased,
      reserved,
      down,
      free: lessKept(free, kept),
      start: times[index],
      end: times[index + 1],
    })),
  };
}

/** @param {Step} step */
export const taken = (step) => step.down + step.leased + step.reserved;

const byEnd = d3.bisector((/** @type {Span} */ span) => span.end);

/**
 * The steps that overlap the span.
 * @param {Usage} usage
 * @param {Span} span
 */
export const stepsDuring = ({ steps }, { start, end }) =>
  steps.slice(byEnd.right(steps, start), byEnd.left(steps, end) + 1).filter((s) => s.start < end);

/**
 * The step with the least free in the span, so that a thin peak is never drawn or read as room.
 * @param {Usage} usage
 * @param {Span} span
 * @returns {Step | undefined}
 */
export function busiest({ steps }, { start, end }) {
  let worst;
  for (let at = byEnd.right(steps, start); at < steps.length && steps[at].start < end; at++) {
    if (!worst || taken(steps[at]) > taken(worst)) worst = steps[at];
  }
  return worst;
}

/** @type {(a: Span, b: Span) => number} */
const byStart = (a, b) => a.start - b.start;

/** @param {Bar[]} bars One promise's, from all its nodes. */
function joined(bars) {
  /** @type {Bar[]} */
  const stretches = [];
  for (const { start, end, booking } of bars.sort(byStart)) {
    const last = stretches.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else stretches.push({ start, end, booking, lane: 0, depth: 1, lanes: 1 });
  }
  return stretches;
}

/**
 * The promises of a `gantt`, whose whole nodes come without their GPUs.
 * @param {Gantt} gantt
 * @param {Pool} pool
 */
export function holdersOf({ promises }, pool) {
  for (const booking of promises) booking.gpus ??= amountsOf(booking, pool).gpus;
  return promises;
}

/** @type {(gantt: Gantt, pool: Pool) => Holdings} */
export function holdingsOf(gantt, pool) {
  const { by, rows } = gantt;
  const held = new Map(
    holdersOf(gantt, pool).map((booking) => [
      booking.id,
      { booking, bars: /** @type {Bar[]} */ ([]) },
    ]),
  );
  const byNode = rows.map((row) => {
    /** @type {Bar[]} */
    const bars = [];
    for (const { id, start, end, cores, gpus, gpu_ids: gpuIds } of row.bars.concat(
      row.loans ?? [],
    )) {
      const holder = held.get(id);
      if (!holder) continue;
      const { booking } = holder;
      const bar = {
        start: parse(start),
        end: parse(end),
        booking,
        cores,
        gpus,
        gpuIds,
        lane: 0,
        depth: 1,
        lanes: 1,
      };
      const last = holder.bars.at(-1);
      // Most promises have the same bar on each of their nodes.
      if (last?.start !== bar.start || last.end !== bar.end) holder.bars.push(bar);
      bars.push(bar);
    }
    bars.sort(byStart);
    const label = row.hosts ?? row.id ?? '';
    return {
      label,
      bars: row.hosts && pool.gpus ? assignGpus(bars, pool.gpus) : assignLanes(bars),
    };
  });
  return {
    byNode: by === 'node' ? byNode : [],
    byPromise: [...held].map(([label, { bars }]) => ({ label, bars: joined(bars) })),
  };
}

/**
 * The rows that have a bar in the span.
 * @param {Row[]} rows
 * @param {Span} span
 */
export const rowsDuring = (rows, { start, end }) =>
  rows.filter(({ bars }) => bars.some((bar) => bar.start < end && bar.end > start));
