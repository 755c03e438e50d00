/* How the bars of one row of the Gantt chart share its height. */

/** @import {Bar} from './model.js' */

/**
 * Bars for parts of a node share its height, as do whole ones that overlap.
 * @param {Bar[]} bars By start.
 */
export function assignLanes(bars) {
  for (let first = 0, stop = 1; first < bars.length; first = stop++) {
    const ends = [bars[first].end];
    for (let latest = ends[0]; stop < bars.length && bars[stop].start < latest; stop++) {
      const bar = bars[stop];
      const free = ends.findIndex((end) => end <= bar.start);
      bar.lane = free < 0 ? ends.length : free;
      ends[bar.lane] = bar.end;
      latest = Math.max(latest, bar.end);
    }
    for (let index = first; index < stop; index++) bars[index].lanes = ends.length;
  }
  return bars;
}

/** @param {string} ids Such as "0-2,5". */
const numbersIn = (ids) =>
  ids.split(',').flatMap((part) => {
    const [first, last = first] = part.split('-').map(Number);
    return d3.range(first, last + 1);
  });

/**
 * A loan that lies on a firm promise takes the lower half of its lanes, so that both are seen.
 * @param {Bar} loan
 * @param {Bar[]} firm
 */
function besideFirm(loan, firm) {
  const { start, end, lane, depth } = loan;
  const covers = firm.some(
    (bar) =>
      bar.start < end && start < bar.end && bar.lane < lane + depth && lane < bar.lane + bar.depth,
  );
  return covers ? { ...loan, lane: lane + depth / 2, depth: depth / 2 } : loan;
}

/**
 * A lane for each GPU, and a last one if anything takes none. A bar lies on the GPUs that it holds,
 * or else on the first that will be free, and is cut where those are not side by side. Leases come
 * later, to be drawn over the reservations that they run in, and loans last.
 * @param {Bar[]} bars By start.
 * @param {number} gpus Of one node.
 */
export function assignGpus(bars, gpus) {
  /** @param {Bar} bar */
  const countOf = (bar) => bar.gpus ?? (bar.cores === undefined ? gpus : 0);
  const lanes = gpus + Number(bars.some((bar) => countOf(bar) === 0));
  const all = d3.range(gpus);
  const [held, leased] = [all.map(() => 0), all.map(() => 0)];
  /** @type {[Bar[], Bar[], Bar[]]} */
  const [under, over, loans] = [[], [], []];
  for (const bar of [...bars.filter((one) => one.gpuIds), ...bars.filter((one) => !one.gpuIds)]) {
    const isLease = bar.booking.kind === 'lease';
    /** @param {number} lane */
    const crowding = (lane) => Number(held[lane] > bar.start) + Number(leased[lane] > bar.start);
    const chosen = bar.gpuIds
      ? numbersIn(bar.gpuIds)
      : [...all]
          .sort((a, b) => crowding(a) - crowding(b))
          .slice(0, countOf(bar))
          .sort(d3.ascending);
    const pieces = bar.booking.preemptible ? loans : isLease ? over : under;
    if (chosen.length === 0) pieces.push({ ...bar, lane: gpus, lanes });
    chosen.forEach((lane, index) => {
      held[lane] = Math.max(held[lane], bar.end);
      if (isLease) leased[lane] = Math.max(leased[lane], bar.end);
      if (chosen[index - 1] === lane - 1) pieces[pieces.length - 1].depth++;
      else pieces.push({ ...bar, lane, lanes });
    });
  }
  const firm = [...under, ...over];
  return [...firm, ...loans.map((loan) => besideFirm(loan, firm))];
}
