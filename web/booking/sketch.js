/* The answer to a dry run, as the charts draw it. */
import { parse, spanOf } from '../lib/time.js';
import { amountsOf, counted, sizeText } from '../lib/words.js';
import { deadlineOf, startOf } from './draft.js';
import { isCrowdedOut, shortText } from './refusal.js';

/** @import {Sketch} from '../chart/axis.js' */
/** @import {Amounts, Booking, Pool, Size} from '../lib/types.js' */
/** @import {Draft} from './draft.js' */
/** @import {Outcome} from './trial.js' */

/**
 * A contract's waves, added up where they overlap.
 * @param {Booking} contract
 * @param {Pool} pool
 */
function planBlocks({ plan = [], stages = [] }, pool) {
  /** @type {(stage: Size, count: number) => Amounts} */
  const sized = ({ nodes, slot }, count) =>
    amountsOf(nodes ? { nodes: count } : { slots: count, slot }, pool);
  const changes = plan
    .flatMap((wave) => {
      const each = sized(stages[wave.stage], wave.count);
      return [
        { time: parse(wave.start), sign: 1, each },
        { time: parse(wave.end), sign: -1, each },
      ];
    })
    .sort((a, b) => a.time - b.time);
  const held = { nodes: 0, cores: 0, gpus: 0 };
  return d3
    .pairs(changes)
    .map(([{ time, sign, each }, next]) => {
      held.nodes += sign * each.nodes;
      held.cores += sign * each.cores;
      held.gpus += sign * each.gpus;
      return { start: time, end: next.time, ...held };
    })
    .filter((block) => block.cores > 0 && block.start < block.end);
}

/**
 * @param {Outcome & {occurrences?: Booking['occurrences']}} outcome
 * @param {Draft} draft
 * @param {Pool} pool
 * @returns {Sketch | null}
 */
export function sketchOf({ granted, failure, blockage, breakage, occurrences }, draft, pool) {
  if (!granted && failure?.error !== 'refused') return null;
  const whole = granted ?? failure?.asked;
  const shortage = failure && isCrowdedOut(failure) ? failure.conflict : null;
  const broken = breakage?.conflicts[0];
  const at = shortage ? parse(shortage.at) : 0;
  const short = shortage ?? broken;
  const marks = {
    tone: /** @type {Sketch['tone']} */ (granted && !broken ? 'good' : 'bad'),
    blocked: shortage
      ? [blockage?.span ?? { start: at, end: at + 1 }]
      : (breakage?.conflicts.map(spanOf) ?? []),
    blockedLabel: short && shortText(short),
  };
  if (draft.kind === 'contract') {
    return {
      ...marks,
      window: { start: startOf(draft), end: deadlineOf(draft) },
      blocks: granted ? planBlocks(granted, pool) : [],
      label: granted ? `Your plan: ${counted(granted.plan?.length ?? 0, 'waves')}` : 'Your window',
    };
  }
  if (!whole) return null;
  const parts = draft.kind === 'series' ? (occurrences ?? []) : [whole];
  return {
    ...marks,
    blocks: parts.map((part) => ({ ...spanOf(part), ...amountsOf(whole, pool) })),
    label: `${draft.kind === 'outage' ? 'Outage' : 'Yours'}: ${sizeText({ ...whole, kind: draft.kind })}`,
  };
}
