/* Keeping the page up to date, by the server's feed of changes and as time passes. */
import { ask, failureOf } from './api.js';
import { fill } from './dom.js';
import { MINUTE, setClock } from './time.js';
import { loading, trouble } from './widgets.js';

/** @import {Child} from './dom.js' */

const WAIT_SECONDS = 25;
/** Past so many, the page just loads everything again. */
const MOST_ENTRIES = 100;
const LEAST_BETWEEN_POLLS = 500;
/** On a busy site, what is slow to load is loaded less often. */
const REST_PER_WORK = 4;
const LONGEST_REST = 10_000;
const RETRY_AFTER = 3000;

/** @type {Set<(pools?: Set<string | undefined>) => void>} */
const listeners = new Set();

/** @param {Set<string | undefined>} [pools] Where something changed, if that is known. */
export function announceChange(pools) {
  for (const listener of listeners) listener(pools);
}

/**
 * Calls `refresh` after changes, never twice at once. Returns a function that calls it likewise.
 * @param {AbortSignal} signal Ends it.
 * @param {() => Promise<void>} refresh
 * @param {string} [pool] The only one whose changes matter.
 */
export function onChange(signal, refresh, pool) {
  let running = false;
  let due = false;
  let restUntil = 0;
  let timer = 0;
  const run = async () => {
    due = true;
    if (running) return;
    running = true;
    while (due && !signal.aborted) {
      due = false;
      const began = performance.now();
      await refresh().catch(failureOf);
      restUntil =
        performance.now() + Math.min(REST_PER_WORK * (performance.now() - began), LONGEST_REST);
    }
    running = false;
  };
  /** @param {Set<string | undefined>} [pools] */
  const listener = (pools) => {
    if (pool && pools && !pools.has(pool) && !pools.has(undefined)) return;
    clearTimeout(timer);
    if (pools && running) timer = setTimeout(listener, LEAST_BETWEEN_POLLS, pools);
    else timer = setTimeout(run, pools ? restUntil - performance.now() : 0);
  };
  listeners.add(listener);
  signal.addEventListener('abort', () => listeners.delete(listener));
  return run;
}

/**
 * Fills `parent` from what `load` gets, now and whenever that changes. Once something is shown, it
 * stays through a failure, of which the page's banner tells.
 * @template Data
 * @param {HTMLElement} parent
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child | Child[]} render
 */
export function keepFilled(parent, signal, load, render) {
  let shown = '';
  const refresh = onChange(signal, async () => {
    try {
      const data = await load();
      const text = JSON.stringify(data);
      if (text !== shown && !signal.aborted) fill(parent, render(data));
      shown = text;
    } catch (error) {
      const failure = failureOf(error);
      if (signal.aborted || (shown && failure.error === 'unavailable')) return;
      shown = '';
      fill(parent, trouble(failure, refresh));
    }
  });
  fill(parent, loading());
  refresh();
}

/**
 * For what depends on the user's choice: each call of the result starts a view, and gives its
 * signal. That ends the one before, so nothing of an earlier choice is shown as this one's.
 * @param {AbortSignal} signal Ends them all.
 */
export function successive(signal) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([signal, current.signal]);
  };
}

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * The feed's latest number, with the clock set on the way.
 * @param {AbortSignal} signal
 */
export async function catchUp(signal) {
  /** @type {[{seq: number}, {now: string}]} */
  const [feed, clock] = await Promise.all([
    ask({ op: 'feed' }, { signal }),
    ask({ op: 'clock' }, { signal }),
  ]);
  setClock(clock.now);
  return feed.seq;
}

/**
 * @param {number | null} after Null if changes may have been missed.
 * @param {AbortSignal} signal
 * @param {(connected: boolean) => void} report
 */
async function poll(after, signal, report) {
  while (!signal.aborted) {
    try {
      if (after === null) {
        after = await catchUp(signal);
        report(true);
        announceChange();
      }
      /** @type {{entries: {pool?: string}[], seq: number, more: boolean}} */
      const feed = await ask(
        { op: 'feed', after, wait: WAIT_SECONDS, limit: MOST_ENTRIES },
        { signal },
      );
      after = feed.more ? null : feed.seq;
      const pools = new Set(feed.entries.map((entry) => entry.pool ?? undefined));
      if (pools.size > 0 && !feed.more) announceChange(pools);
      await pause(LEAST_BETWEEN_POLLS);
    } catch (error) {
      failureOf(error);
      if (signal.aborted) return;
      report(false);
      after = null;
      await pause(RETRY_AFTER);
    }
  }
}

/**
 * Follows the feed, but not in a hidden tab: a browser has only six connections to a server.
 * @param {number} after
 * @param {AbortSignal} signal
 * @param {(connected: boolean) => void} report
 */
export function follow(after, signal, report) {
  let visible = new AbortController();
  /** @param {number | null} from */
  const restart = (from) => {
    visible.abort();
    visible = new AbortController();
    if (!document.hidden) poll(from, visible.signal, report);
  };
  const ticking = setInterval(() => document.hidden || announceChange(), MINUTE);
  document.addEventListener('visibilitychange', () => restart(null), { signal });
  signal.addEventListener('abort', () => {
    visible.abort();
    clearInterval(ticking);
  });
  restart(after);
}
