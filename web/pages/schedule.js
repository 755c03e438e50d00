/* A pool's charts with their controls, fed from the server as the view moves. */
import { nameCell, showParticulars, timeCell } from '../booking/particulars.js';
import { stateCell } from '../booking/state.js';
import { holdingsOf, usageOf } from '../chart/model.js';
import { Timeline } from '../chart/timeline.js';
import { USAGE_KEY } from '../chart/usage.js';
import { ask, failureOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { onChange } from '../lib/live.js';
import { DAY, during, iso, now, parse } from '../lib/time.js';
import {
  button,
  empty,
  iconButton,
  legend,
  loading,
  segments,
  table,
  trouble,
} from '../lib/widgets.js';
import { sizeText, usualUnit } from '../lib/words.js';

/** @import {Booking, Me, Pool, Span} from '../lib/types.js' */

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

/** @param {URLSearchParams} query */
function spanIn(query) {
  const [from, to] = ['from', 'to'].map((name) => parse(query.get(name)));
  const start = Number.isFinite(from) ? Math.max(from, now()) : now();
  return { start, end: Number.isFinite(to) && to > start ? to : start + USUAL_LENGTH };
}

/**
 * Keeps one reply loaded for the view, and a little around it. Returns what to call when that moves.
 * @param {Timeline} timeline
 * @param {AbortSignal} signal
 * @param {HTMLElement} errors
 * @param {(times: {pool: string, start: string, end: string}) => Promise<void>} load
 */
function feed(timeline, signal, errors, load) {
  /** @type {Span | null} */
  let loaded = null;
  const { pool } = timeline.pool;
  const refresh = onChange(
    signal,
    async () => {
      const { span, length } = timeline.viewport;
      const from = Math.max(now(), span.start);
      const wanted = { start: from - length * MARGIN, end: from + length * (1 + MARGIN) };
      try {
        loaded = wanted;
        await load({ pool, start: iso(wanted.start), end: iso(wanted.end) });
        fill(errors);
      } catch (error) {
        loaded = null;
        fill(errors, trouble(failureOf(error), refresh));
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
      feedUsage();
      feedGantt();
      render();
      on.changed();
    },
  });
  timeline.dragPans = matchMedia('(pointer: coarse)').matches;
  const { viewport } = timeline;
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
    if (!timeline.holdings) fill(below, loading());
    else if (rows.length === 0)
      fill(
        below,
        empty('Nothing is booked in this time', 'Drag on the chart to pick your own times.'),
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

  const feedUsage = feed(timeline, signal, usageErrors, async (times) => {
    timeline.usage = usageOf(await ask({ op: 'forecast', unit, ...times }, { signal }), pool, me);
    if (viewport.span.start < now()) viewport.span = { start: now(), end: now() + viewport.length };
    render();
  });
  const feedGantt = feed(timeline, signal, ganttErrors, async (times) => {
    timeline.holdings = holdingsOf(await ask({ op: 'gantt', ...times }, { signal }), pool);
    render();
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
      count_in: unit === usualUnit(pool) ? '' : unit,
    }),
  };
}
