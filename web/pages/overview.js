/* All pools at a glance: free now, the coming two weeks, and what is oversubscribed. */
import { conflictLink } from '../booking/breakage.js';
import { shortText } from '../booking/refusal.js';
import { busiest, freeNow, keptFrom, taken, usageOf } from '../chart/model.js';
import { USAGE_KEY, miniature } from '../chart/usage.js';
import { ApiError, ask, isTooLarge } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import { poolLink, remember } from '../lib/route.js';
import { day, during, parse, spanOf } from '../lib/time.js';
import { badge, empty, heading, legend, notice } from '../lib/widgets.js';
import { amountsOf, counted, number, shapeText, usualUnit } from '../lib/words.js';

/** @import {Conflict, Conflicts, Forecast, Me, Pool} from '../lib/types.js' */
/** @import {Page} from './shell.js' */

const MOST_WITHOUT_A_FILTER = 8;

/**
 * Null if it is too large, which must not keep the user from any pool's page.
 * @param {Pool} pool
 * @param {AbortSignal} signal
 * @returns {Promise<Forecast | null>}
 */
async function forecastOf(pool, signal) {
  try {
    const fields = { pool: pool.pool, unit: usualUnit(pool), duration: '14d' };
    return await ask({ op: 'forecast', ...fields }, { signal });
  } catch (error) {
    if (error instanceof ApiError && isTooLarge(error.failure)) return null;
    throw error;
  }
}

/** @param {AbortSignal} signal */
async function load(signal) {
  /** @type {[{pools: Pool[]}, Conflicts]} */
  const [{ pools }, { conflicts }] = await Promise.all([
    ask({ op: 'pool.list' }, { signal }),
    ask({ op: 'conflicts' }, { signal }),
  ]);
  const forecasts = await Promise.all(pools.map((pool) => forecastOf(pool, signal)));
  return { pools, conflicts, forecasts };
}

/**
 * @param {Pool} pool
 * @param {Forecast} forecast
 * @param {Me} me
 */
function outlookOf(pool, forecast, me) {
  const span = spanOf(forecast);
  const usage = usageOf(forecast, pool, me);
  const worst = busiest(usage, span) ?? { free: freeNow(pool, me), start: span.start };
  const left = `${number(Math.abs(worst.free))} ${worst.free < 0 ? 'short' : 'free'}`;
  const outlook = usage.steps.every((step) => taken(step) === 0)
    ? 'Nothing is booked'
    : worst.start === span.start
      ? 'Busiest now'
      : `Busiest ${day(worst.start)}: ${left}`;
  return [
    miniature(usage, span, `The next two weeks of ${pool.pool}. ${outlook}.`),
    h('p', { class: 'ends muted' }, h('span', {}, outlook), h('span', {}, '2 weeks')),
  ];
}

/**
 * @param {Pool} pool
 * @param {Forecast | null} forecast
 * @param {Me} me
 * @param {boolean} oversubscribed
 */
function poolCard(pool, forecast, me, oversubscribed) {
  const unit = usualUnit(pool);
  return h(
    'li',
    { class: 'card pool', 'data-pool': pool.pool },
    h(
      'div',
      { class: 'title' },
      h('h2', {}, h('a', { href: poolLink(pool.pool), 'data-key': pool.pool }, pool.pool)),
      oversubscribed && badge('Oversubscribed', 'bad'),
    ),
    h(
      'p',
      { class: 'muted' },
      shapeText(pool),
      keptFrom(pool, me, unit) > 0 && ` · ${counted(pool.headroom, 'nodes')} kept for admins`,
    ),
    h(
      'p',
      { class: 'figure' },
      h('strong', {}, number(Math.max(0, freeNow(pool, me)))),
      ` of ${counted(amountsOf({ nodes: pool.nodes }, pool)[unit], unit)} free now`,
    ),
    forecast
      ? outlookOf(pool, forecast, me)
      : h('p', { class: 'muted' }, 'Two weeks are too much to draw. Open it for a shorter time.'),
  );
}

/**
 * @param {Conflict[]} conflicts
 * @param {boolean} admin
 */
function conflictsNotice(conflicts, admin) {
  const pools = [...new Set(conflicts.map(({ pool }) => pool))];
  return notice(
    'warn',
    `${counted(pools.length, 'pools')} ${pools.length === 1 ? 'is' : 'are'} oversubscribed`,
    pools.map((pool) => {
      const [first, ...later] = conflicts
        .filter((conflict) => conflict.pool === pool)
        .sort((a, b) => parse(a.start) - parse(b.start));
      return h(
        'p',
        {},
        h('a', { href: conflictLink(first), 'data-key': `conflict ${pool}` }, pool),
        ` is ${shortText(first)}, ${during(spanOf(first))}`,
        later.length > 0 && `, with ${counted(later.length, 'later conflicts')}`,
        '.',
      );
    }),
    admin && h('p', {}, h('a', { href: '#/admin', 'data-key': 'resolve' }, 'Resolve conflicts')),
  );
}

/** @type {Page} */
export function overviewPage(main, { signal, me, route }) {
  const body = h('div', { class: 'stack wide' });
  const none = h('p', { class: 'muted', role: 'status' });
  const filter = h('input', {
    type: 'search',
    placeholder: 'Find a pool',
    'aria-label': 'Find a pool',
    value: route.query.get('find'),
    hidden: true,
  });
  /** @type {HTMLElement[]} */
  let cards = [];
  const applyFilter = () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const card of cards) card.hidden = !card.dataset.pool?.toLowerCase().includes(wanted);
    none.textContent = cards.every((card) => card.hidden) ? 'No pool has that in its name.' : '';
  };
  filter.addEventListener('input', () => {
    applyFilter();
    remember({ find: filter.value });
  });
  fill(main, heading('Pools', 'What is free now, and over the next two weeks.', filter), body);
  keepFilled(
    body,
    signal,
    () => load(signal),
    ({ pools, conflicts, forecasts }) => {
      if (pools.length === 0) {
        return empty(
          'There are no pools yet',
          'An admin adds one with ',
          h('code', {}, 'earmark pool add NAME --nodes 16'),
          '.',
        );
      }
      const short = new Set(conflicts.map(({ pool }) => pool));
      cards = pools.map((pool, index) =>
        poolCard(pool, forecasts[index], me, short.has(pool.pool)),
      );
      filter.hidden = pools.length <= MOST_WITHOUT_A_FILTER && !filter.value;
      applyFilter();
      return [
        conflicts.length > 0 && conflictsNotice(conflicts, me.admin),
        h('ul', { class: 'pools' }, cards),
        none,
        legend(USAGE_KEY),
      ];
    },
  );
}
