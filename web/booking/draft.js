/* What the booking form holds: all text, as the page's address keeps it, and the request it means. */
import { zone } from '../lib/api.js';
import { DAY, duration, iso, noonOf, now, parse, spanOf } from '../lib/time.js';
import { usualUnit } from '../lib/words.js';

/** @import {Failure, Pool, Request, Span} from '../lib/types.js' */
/** @import {Offer} from './refusal.js' */

/**
 * An empty `start` is now. The end is `end` if there is one, and else comes from `length`. `tz` is the
 * zone of a series' days. Until the next edit, `booked` is the id that the request got, and `sent` is
 * its key while it has no answer.
 */
const BLANK = {
  kind: 'lease',
  project: '',
  name: '',
  count: '1',
  unit: '',
  spread: '',
  note: '',
  turn: '',
  on: '',
  slot_cores: '',
  slot_memory: '',
  slot_gpus: '',
  start: '',
  end: '',
  length: '4h',
  reservation: '',
  qos: '',
  users: '',
  flexible: '',
  first_available: '',
  every: 'WEEKLY',
  days: '',
  times: '10',
  until: '',
  except: '',
  tz: '',
  rule: '',
  skip_conflicts: '',
  deadline: '',
  runs: '2h',
  gang: '',
  stages: '',
  mode: 'all',
  prefer: 'flat',
  fixed: '',
  booked: '',
  sent: '',
};

/** @typedef {typeof BLANK} Draft */
/** @typedef {{count: string, runs: string, gang: string}} Stage */

export const KINDS = {
  lease: 'Lease',
  reservation: 'Reserve',
  series: 'Series',
  contract: 'Contract',
};

/** What to do in place of being refused, by the request's field. */
export const TURNS = {
  asap: 'Start as soon as possible',
  waitlist: 'Join the waiting list',
  preemptible: 'Borrow what is idle',
};

/** @param {string} value */
const isDate = (value) => /^\d{4}-\d\d-\d\d$/.test(value) && Number.isFinite(noonOf(value));

const FIELDS = /** @type {(keyof Draft)[]} */ (Object.keys(BLANK));

/** @type {Partial<Record<keyof Draft, (value: string) => boolean>>} */
const VALID = {
  kind: (value) => Object.hasOwn(KINDS, value) || value === 'outage',
  unit: (value) => ['nodes', 'cores', 'slots', 'gpus'].includes(value),
  turn: (value) => Object.hasOwn(TURNS, value),
  until: isDate,
  except: (value) => value.split(',').every(isDate),
  every: (value) => ['DAILY', 'WEEKLY', 'MONTHLY', 'rule'].includes(value),
  start: (value) => Number.isFinite(parse(value)),
  end: (value) => !Number.isNaN(parse(value)),
  deadline: (value) => Number.isFinite(parse(value)),
};

/**
 * @param {URLSearchParams} query What makes no sense in it is passed over.
 * @param {Pool} pool
 */
export function readDraft(query, pool) {
  const draft = /** @type {Draft} */ ({ ...BLANK, unit: usualUnit(pool), tz: zone });
  for (const name of FIELDS) {
    const value = query.get(name);
    if (value && (VALID[name]?.(value) ?? true)) draft[name] = value === '~' ? '' : value;
  }
  return draft;
}

/** @param {Draft} draft For the address, where "~" is a default that has been cleared. */
export const writeDraft = (draft) => ({
  ...Object.fromEntries(
    FIELDS.map((name) => [name, draft[name] === BLANK[name] ? '' : draft[name] || '~']),
  ),
  tz: draft.kind === 'series' ? draft.tz : '',
});

/** @param {Draft} draft The dates that a series leaves out. */
export const exceptions = ({ except }) => except.split(',').filter(Boolean);

/** @param {Draft} draft */
export const startOf = (draft) => (draft.start ? parse(draft.start) : now());

/** @param {Draft} draft By default, a round hour about two days after the arrival. */
export const deadlineOf = (draft) =>
  draft.deadline ? parse(draft.deadline) : +d3.timeHour.ceil(new Date(startOf(draft) + 2 * DAY));

/**
 * A contract's stages after the first.
 * @param {Draft} draft
 * @returns {Stage[]}
 */
export const laterStages = ({ stages }) =>
  stages
    .split(';')
    .filter(Boolean)
    .map((stage) => {
      const [count = '', runs = '', gang = ''] = stage.split('|');
      return { count, runs, gang };
    });

/** @param {Stage[]} stages */
export const stagesText = (stages) =>
  stages
    .map(({ count, runs, gang }) => [count, runs.replace(/[;|]/g, ' '), gang].join('|'))
    .join(';');

/** @param {string} text What isn't a number goes as it is, for the server to say so. */
const numeric = (text) =>
  text === '' ? undefined : Number.isNaN(Number(text)) ? text : Number(text);

/** @param {string} text */
const given = (text) => text.trim() || undefined;

/**
 * @param {Draft} draft
 * @param {string} count
 */
export function sizeOf(draft, count) {
  const unit = draft.kind === 'outage' ? 'nodes' : draft.unit;
  const slot = {
    cores: numeric(draft.slot_cores),
    memory: given(draft.slot_memory),
    gpus: numeric(draft.slot_gpus),
  };
  return {
    [unit]: numeric(count),
    slot: unit === 'slots' ? slot : undefined,
    spread: (unit === 'gpus' && Boolean(draft.spread)) || undefined,
  };
}

/** @param {Draft} draft */
function ruleOf({ every, days, times, until, rule }) {
  if (every === 'rule') return rule.trim();
  const limit = until ? `UNTIL=${until.replaceAll('-', '')}T235959` : times && `COUNT=${times}`;
  return [`FREQ=${every}`, every === 'WEEKLY' && days && `BYDAY=${days}`, limit]
    .filter(Boolean)
    .join(';');
}

/** @param {Draft} draft What must be filled in before there is anything to ask, if anything. */
export function lackOf(draft) {
  if (draft.kind !== 'outage' && !given(draft.project)) return 'Name the project that it is for.';
  if (!draft.count && (draft.kind === 'contract' || !given(draft.on))) return 'Say how many.';
  if (draft.kind === 'series' && !ruleOf(draft)) return 'Give the rule that it repeats by.';
  if (draft.kind === 'contract') return given(draft.runs) ? '' : 'Say how long it runs.';
  return draft.end || given(draft.length) ? '' : 'Give a length or an end, or drag on the chart.';
}

/** @param {Draft} draft What starts as soon as possible has a length, and no end. */
function timesOf(draft) {
  const start = given(draft.start);
  if (!draft.end) return { start, duration: given(draft.length) };
  if (draft.turn !== 'asap' || draft.end === 'never') return { start, end: draft.end };
  return { start, duration: duration(parse(draft.end) - startOf(draft)) };
}

/**
 * @param {Draft} draft
 * @param {string} pool
 * @returns {Request}
 */
export function requestOf(draft, pool) {
  const named = { pool, name: given(draft.name), note: given(draft.note) };
  const owned = { ...named, project: given(draft.project) };
  const start = given(draft.start);
  if (draft.kind === 'contract') {
    const stages = [draft, ...laterStages(draft)].map(({ count, runs, gang }) => ({
      ...sizeOf(draft, count),
      duration: given(runs),
      gang: numeric(gang),
    }));
    return {
      op: 'contract',
      ...owned,
      arrival: start,
      deadline: iso(deadlineOf(draft)),
      prefer: draft.prefer,
      fixed: Boolean(draft.fixed),
      ...(draft.stages ? { stages, mode: draft.mode } : stages[0]),
    };
  }
  const on = given(draft.on);
  const times = timesOf(draft);
  if (draft.kind === 'outage') {
    return { op: 'outage', ...named, ...times, ...(on ? { on } : sizeOf(draft, draft.count)) };
  }
  const held = {
    ...owned,
    ...times,
    ...sizeOf(draft, draft.count),
    on,
    qos: given(draft.qos),
    ...(draft.turn ? { [draft.turn]: true } : {}),
  };
  if (draft.kind === 'lease')
    return { op: 'lease', ...held, reservation: given(draft.reservation) };
  return {
    op: 'reserve',
    ...held,
    users: given(draft.users)
      ?.split(/[\s,]+/)
      .filter(Boolean),
    flexible: Boolean(draft.flexible) || undefined,
    ...(draft.kind === 'series'
      ? {
          repeat: ruleOf(draft),
          tz: draft.tz,
          except: draft.except ? exceptions(draft) : undefined,
          skip_conflicts: Boolean(draft.skip_conflicts),
        }
      : { first_available: Boolean(draft.first_available) || undefined }),
  };
}

/**
 * The edit that takes up an offer.
 * @param {Draft} draft
 * @param {Offer} offer
 * @param {Failure} refusal
 * @returns {Partial<Draft>}
 */
export function editFor(draft, offer, { offers = {}, asked }) {
  const value = String(offers[offer]);
  if (offer === 'size') return { count: value };
  if (Object.hasOwn(TURNS, offer)) return { turn: offer };
  if (offers[offer] === true) return { [offer]: 'yes' };
  if (offer !== 'start' || !draft.end || !asked) return { [offer]: value };
  const { start, end } = spanOf(asked);
  return { start: value, end: iso(parse(value) + end - start) };
}

/**
 * The edit that gives it the times of a span.
 * @param {Draft} draft
 * @param {Span} span
 * @returns {Partial<Draft>}
 */
export const editToSpan = (draft, { start, end }) => ({
  start: start <= now() ? '' : iso(start),
  [draft.kind === 'contract' ? 'deadline' : 'end']: iso(end),
});
