/* What was used, by project or by user. A member sees only their own projects. */
import { columnChart } from '../chart/columns.js';
import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { keepFilled, successive } from '../lib/live.js';
import { remember } from '../lib/route.js';
import { iso, now, spanOf } from '../lib/time.js';
import { empty, heading, picker, segments, table } from '../lib/widgets.js';
import { capital, number } from '../lib/words.js';

/** @import {Pool, Times} from '../lib/types.js' */
/** @import {Page} from './shell.js' */

const FIGURES = {
  charged: 'Core-hours charged',
  used: 'Used',
  idle: 'Left idle',
  gpu_hours: 'GPU-hours',
  cost: 'Cost',
};
const CHOICES = {
  by: { project: 'By project', user: 'By user' },
  of: { charged: 'Core-hours', gpu_hours: 'GPU-hours' },
  over: { month: '30 days', quarter: '90 days', year: 'Year' },
};
const LABELS = { by: 'Grouping', of: 'Count in', over: 'Period' };

/** @typedef {Record<keyof typeof FIGURES, number>} Figures */
/** @typedef {Times & Figures & {project: string, user?: string | null}} Row */
/** @typedef {Record<keyof typeof CHOICES | 'pool', string>} View */

/** @param {string} over Whole days or months, of which the last is under way. */
function periodOf(over) {
  const [per, interval, count] =
    over === 'year' ? ['month', d3.timeMonth, 12] : ['day', d3.timeDay, over === 'month' ? 30 : 90];
  const end = interval.offset(interval.floor(new Date(now())), 1);
  return { per, interval, span: { start: +interval.offset(end, -count), end: +end } };
}

/**
 * @param {Row[]} rows
 * @param {View} view
 */
function usageCards(rows, { by, of, over }) {
  if (rows.length === 0)
    return h('div', { class: 'card flush' }, empty('Nothing was used in this time'));
  const { per, interval, span } = periodOf(over);
  const figure = of === 'gpu_hours' ? of : 'charged';
  /** @param {Row} row */
  const nameOf = (row) => (by === 'user' ? (row.user ?? 'unknown') : row.project);
  const groups = d3
    .nest()
    .key((row) => nameOf(/** @type {Row} */ (row)))
    .entries(rows);
  /** @type {(group: {values: Row[]}, key: keyof Figures) => number} */
  const sum = ({ values }, key) => d3.sum(values, (row) => row[key]);
  groups.sort((a, b) => sum(b, figure) - sum(a, figure));
  const shown = /** @type {(keyof Figures)[]} */ (Object.keys(FIGURES)).filter(
    (key) => key === figure || rows.some((row) => row[key] > 0),
  );
  const parts = rows.map((row) => {
    const start = interval.floor(new Date(spanOf(row).start));
    return {
      start: +start,
      end: +interval.offset(start, 1),
      name: nameOf(row),
      amount: row[figure],
    };
  });
  const names = groups.filter((group) => sum(group, figure) > 0).map(({ key }) => key);
  const title = `${FIGURES[figure]} each ${per}`;
  return [
    h(
      'div',
      { class: 'card stack' },
      h('h2', {}, title),
      columnChart(parts, names, span, `${title}, by ${by}.`),
    ),
    h(
      'div',
      { class: 'card flush totals' },
      table('Totals', [capital(by), ...shown.map((key) => FIGURES[key])], groups, (group) => [
        h('strong', {}, group.key),
        ...shown.map((key) => h('span', { 'data-label': FIGURES[key] }, number(sum(group, key)))),
      ]),
    ),
  ];
}

/** @type {Page} */
export function pastPage(main, { me, route: { query }, signal }) {
  const names = /** @type {(keyof typeof CHOICES)[]} */ (Object.keys(CHOICES));
  /** @type {View} */
  const view = { by: 'project', of: 'charged', over: 'month', pool: query.get('pool') ?? '' };
  for (const name of names)
    view[name] = Object.keys(CHOICES[name]).find((one) => one === query.get(name)) ?? view[name];
  const [body, poolChoice] = [h('div', { class: 'stack' }), h('div')];
  const nextView = successive(signal);

  function show() {
    const signal = nextView();
    const load = async () => {
      const { per, span } = periodOf(view.over);
      const request = {
        op: 'usage',
        pool: view.pool || undefined,
        by: view.by,
        per,
        start: iso(span.start),
      };
      return /** @type {{rows: Row[]}} */ (await ask(request, { signal })).rows;
    };
    keepFilled(body, signal, load, (rows) => usageCards(rows, view));
  }

  /** @type {(name: keyof View) => (value: string) => void} */
  const choose = (name) => (value) => {
    view[name] = value;
    remember(view);
    show();
  };
  const poolNames = async () =>
    /** @type {{pools: Pool[]}} */ (await ask({ op: 'pool.list' }, { signal })).pools.map(
      ({ pool }) => pool,
    );
  keepFilled(poolChoice, signal, poolNames, (pools) =>
    picker(
      ['', ...pools].map((pool) => [pool, pool || 'All pools']),
      view.pool,
      choose('pool'),
      { 'aria-label': 'Pool' },
    ),
  );
  fill(
    main,
    heading(
      'Usage',
      me.admin ? 'What each project and user has held.' : 'What your projects have held.',
      h(
        'div',
        { class: 'toolbar' },
        names.map((name) => segments(LABELS[name], CHOICES[name], view[name], choose(name))),
        poolChoice,
      ),
    ),
    body,
  );
  show();
}
