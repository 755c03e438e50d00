/* A pool's charts with their controls, fed from the server as the view moves. */
import { nameCell, showParticulars, timeCell } from '../booking/particulars.js';
import { stateCell } from '../booking/state.js';
import { holdingsOf, usageOf } from '../chart/model.js';
import { Timeline } from '../chart/timeline.js';
import { USAGE_KEY } from '../chart/usage.js';
import { SHORTEST } from '../chart/viewport.js';
import { ask, failureOf, isTooLarge } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { onChange } from '../lib/live.js';
import { DAY, during, iso, now, parse } from '../lib/time.js';
import {
  button,
  empty,
  iconButton,
  legend,
  loading,
  notice,
  segments,
  table,
  trouble,
} from '../lib/widgets.js';
import { sizeText, usualUnit } from '../lib/words.js';
import { pager } from './pager.js';

/** @import {Viewport} from '../chart/viewport.js' */
/** @import {Booking, Gantt, Me, Pool, Span} from '../lib/types.js' */

const USUAL_LENGTH = 14 * DAY;
const LENGTHS = {
  Day: DAY,
  Week: 7 * DAY,
  '2 weeks': USUAL_LENGTH,
  Month: 31 * DAY,
  Year: 365 * DAY,
};
/** How much is loaded beyond each side of the view, as a share of it. */
const MARGIN = 0.25;
/** For a view that has too much in it. */
const SHORTER_BY = 7;

/** @param {URLSearchParams} query */
function spanIn(query) {
  const [from, to] = ['from', 'to'].map((name) => parse(query.get(name)));
  const start = Number.isFinite(from) ? Math.max(from, now()) : now();
  return { start, end: Number.isFinite(to) && to > start ? to : start + USUAL_LENGTH };
}

/**
 * @param {Viewport} viewport
 * @param {string} advice What else would help.
 */
function tooMuchNotice(viewport, advice) {
  const { start } = viewport.span;
  const shorter = () => viewport.show({ start, end: start + viewport.length / SHORTER_BY });
  return h(
    'div',
    { role: 'alert' },
    notice(
      'warn',
      'Too much to draw',
      h('p', {}, `This time has more in it than the server sends at once. ${advice}`),
      viewport.length > SHORTEST && button('Show a shorter time', shorter, { 'data-key': 'less' }),
    ),
  );
}

/**
 * Keeps one reply loaded for the view, and a little around it until that proves to be too much.
 * Returns what to call when the view moves.
 * @param {Timeline} timeline
 * @param {AbortSignal} signal
 * @param {HTMLElement} errors
 * @param {{load: (times: {pool: string, start: string, end: string}) => Promise<boolean>,
 *   failed: (refused: boolean) => void, advice?: string}} chart `load` says whether it got only a
 *   part. After a refusal, what was loaded before is not what the user is asking for.
 */
function feed(timeline, signal, errors, { load, failed, advice = '' }) {
  /** @type {Span | null} */
  let loaded = null;
  let margin = MARGIN;
  const { pool } = timeline.pool;
  const refresh = onChange(
    signal,
    async () => {
      const { span, length } = timeline.viewport;
      const from = Math.max(now(), span.start);
      const wanted = { start: from - length * margin, end: from + length * (1 + margin) };
      try {
        loaded = wanted;
        const partial = await load({ pool, start: iso(wanted.start), end: iso(wanted.end) });
        fill(errors);
        if (!partial) return;
        // The page may be full of what is before the view.
        if (margin && from > now()) refresh();
        [loaded, margin] = [null, 0];
      } catch (error) {
        const failure = failureOf(error);
        loaded = null;
        if (isTooLarge(failure) && margin) {
          margin = 0;
          refresh();
          return;
        }
        fill(
          errors,
          isTooLarge(failure)
            ? tooMuchNotice(timeline.viewport, advice)
            : trouble(failure, refresh),
        );
        failed(failure.error !== 'unavailable');
      }
    },
    pool,
  );
  return (anew = false) => {
    const { start, end } = timeline.viewport.span;
    return anew || !loaded || start < loaded.start || end > loaded.end ? refresh() : undefined;
  };
}

/**
 * @param {Timeline} timeline
 * @param {HTMLElement[]} presets
 */
function toolbar(timeline, presets) {
  const { viewport } = timeline;
  const drags = segments(
    'Dragging',
    { select: 'Pick times', pan: 'Pan' },
    timeline.dragPans ? 'pan' : 'select',
    (value) => {
      timeline.dragPans = value === 'pan';
      timeline.update();
    },
  );
  return h(
    'div',
    { class: 'toolbar' },
    h('div', { class: 'group', role: 'group', 'aria-label': 'Show from now' }, presets),
    h(
      'div',
      { class: 'group', role: 'group', 'aria-label': 'Move the view' },
      iconButton('earlier', 'Earlier', () => viewport.pan(-1 / 2)),
      iconButton('later', 'Later', () => viewport.pan(1 / 2)),
      iconButton('minus', 'Zoom out', () => viewport.zoom(2)),
      iconButton('plus', 'Zoom in', () => viewport.zoom(1 / 2)),
    ),
    h('div', { class: 'drags' }, h('span', { class: 'muted' }, 'Drag to'), drags),
  );
}

/**
 * @param {{pool: Pool, me: Me, query: URLSearchParams, signal: AbortSignal}} setting
 * @param {{changed: () => void, selected: (span: Span) => void}} on
 */
export function schedule({ pool, me, query, signal }, on) {
  const layouts = {
    ...(pool.hosts ? { node: 'By node' } : {}),
    promise: 'By promise',
    table: 'Table',
  };
  const usual = Object.keys(layouts)[0];
  let by = Object.keys(layouts).find((layout) => layout === query.get('by')) ?? usual;
  const unitNames = {
    ...(pool.gpus ? { gpus: 'GPUs' } : {}),
    nodes: 'Nodes',
    ...(pool.cores > 1 ? { cores: 'Cores' } : {}),
  };
  let unit =
    Object.keys(unitNames).find((name) => name === query.get('count_in')) ?? usualUnit(pool);
  let moved = query.has('from') || query.has('to');
  const extent = { rows: 0 };
  const [usageErrors, ganttErrors, below] = [h('div'), h('div'), h('div')];
  const range = h('p', { class: 'muted' });

  /** @type {(booking: Booking, time?: number) => void} */
  const opened = (booking, time) => showParticulars({ booking, pool, me }, time);
  const timeline = new Timeline(pool, spanIn(query), {
    opened,
    selected: on.selected,
    moved() {
      moved = true;
      pages.viewMoved();
      feedUsage();
      feedGantt();
      render();
      on.changed();
    },
  });
  timeline.dragPans = matchMedia('(pointer: coarse)').matches;
  const { viewport } = timeline;
  const pages = pager(pool, (pool.hosts && query.get('only')) || '', () => {
    timeline.ganttChart.scrollTop = 0;
    feedGantt(true);
    on.changed();
  });
  const presets = Object.entries(LENGTHS).map(([label, length]) =>
    button(label, () => viewport.show({ start: now(), end: now() + length })),
  );

  function render() {
    timeline.byNode = by === 'node';
    timeline.update();
    const { rows } = timeline;
    range.textContent = during(viewport.span);
    Object.values(LENGTHS).forEach((length, index) =>
      presets[index].setAttribute(
        'aria-pressed',
        String(viewport.span.start <= now() && Math.abs(viewport.length - length) < 1000),
      ),
    );
    timeline.ganttWithAxis.hidden = by === 'table' || rows.length === 0;
    if (!timeline.holdings) fill(below, !ganttErrors.hasChildNodes() && loading());
    else if (rows.length === 0)
      fill(
        below,
        empty(
          `Nothing is booked ${timeline.partial ? 'here ' : ''}in this time`,
          'Drag on the chart to pick your own times.',
        ),
      );
    else if (by !== 'table') fill(below);
    else {
      fill(
        below,
        table(
          'Promises in view',
          ['Promise', 'Size', 'When', 'State'],
          rows.map((row) => row.bars[0].booking),
          (booking) => [
            nameCell(booking, () => opened(booking)),
            sizeText(booking),
            timeCell(booking),
            stateCell(booking),
          ],
          extent,
        ),
      );
    }
  }

  const feedUsage = feed(timeline, signal, usageErrors, {
    async load(times) {
      timeline.usage = usageOf(await ask({ op: 'forecast', unit, ...times }, { signal }), pool, me);
      if (viewport.span.start < now())
        viewport.span = { start: now(), end: now() + viewport.length };
      timeline.usageChart.classList.remove('undrawn');
      render();
      return false;
    },
    failed(refused) {
      if (refused) timeline.usage = null;
      timeline.usageChart.classList.toggle('undrawn', !timeline.usage);
    },
  });
  const feedGantt = feed(timeline, signal, ganttErrors, {
    async load(times) {
      const fields = pages.fields();
      /** @type {Gantt} */
      const gantt = await ask({ op: 'gantt', ...times, ...fields }, { signal });
      // If the user has turned to another part meanwhile, that is loaded next.
      if (JSON.stringify(fields) !== JSON.stringify(pages.fields())) return false;
      const paged = pages.show(gantt);
      timeline.holdings = holdingsOf(gantt, pool);
      timeline.partial = paged || Boolean(fields.on);
      render();
      return paged;
    },
    failed(refused) {
      if (refused) {
        timeline.holdings = null;
        pages.show(null);
      }
      render();
    },
    advice: pool.hosts && 'Fewer nodes may fit.',
  });

  const units =
    Object.keys(unitNames).length > 1 &&
    segments('Count in', unitNames, unit, (value) => {
      unit = value;
      feedUsage(true);
      on.changed();
    });
  const upper = h(
    'section',
    { class: 'card chart', 'aria-label': 'What is free' },
    h('div', { class: 'title' }, h('div', {}, h('h2', {}, 'What is free'), range), units),
    toolbar(timeline, presets),
    usageErrors,
    timeline.usageChart,
    legend(USAGE_KEY),
    timeline.overlay,
  );
  const lower = h(
    'section',
    { class: 'card chart', 'aria-label': 'Who holds what' },
    h(
      'div',
      { class: 'title' },
      h('h2', {}, 'Who holds what'),
      legend({
        lease: 'Lease',
        ...(pool.lending ? { loan: 'Loan' } : {}),
        reservation: 'Reservation',
        contract: 'Contract',
        outage: 'Outage',
      }),
      segments('Layout', layouts, by, (value) => {
        by = value;
        render();
        on.changed();
      }),
    ),
    ganttErrors,
    pages.element,
    timeline.ganttWithAxis,
    below,
  );

  return {
    upper,
    lower,
    timeline,
    /** Call this once they are on the page. The larger reply waits for the first chart. */
    async start() {
      render();
      await feedUsage();
      requestAnimationFrame(() => feedGantt());
    },
    /** The view, for the page's address. */
    state: () => ({
      from: moved ? iso(viewport.span.start) : '',
      to: moved ? iso(viewport.span.end) : '',
      by: by === usual ? '' : by,
      only: pages.on(),
      count_in: unit === usualUnit(pool) ? '' : unit,
    }),
  };
}
