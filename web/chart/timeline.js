/* A pool's two charts on one time axis, and what pointers and keys do on them. */
import { fill, h, newId, painted } from '../lib/dom.js';
import { now } from '../lib/time.js';
import { drawAxis, drawBand, edges, roundInterval, timePerPixel } from './axis.js';
import { ROW_HEIGHT, TALL_ROW_HEIGHT, barAt, drawGantt } from './gantt.js';
import { busiest, rowsDuring } from './model.js';
import { barReadout, instantReadout } from './readout.js';
import { rule, surface } from './surface.js';
import { AXIS_HEIGHT, drawUsage } from './usage.js';
import { Viewport } from './viewport.js';

/** @import {Child} from '../lib/dom.js' */
/** @import {Booking, Pool, Span} from '../lib/types.js' */
/** @import {Sketch} from './axis.js' */
/** @import {Bar, Holdings, Row, Usage} from './model.js' */
/** @import {Scene} from './surface.js' */

const LEAST_DRAG = 5;
/** Half a row shows that there are more. */
const MOST_ROWS_IN_SIGHT = 15.5;

export class Timeline {
  /** @type {Usage | null} */ usage = null;
  /** @type {Holdings | null} */ holdings = null;
  /** Whether the holdings are only some of the pool's. */
  partial = false;
  byNode = false;
  dragPans = false;

  /** @type {Row[]} */ #rows = [];
  /** @type {number | null} */ #cursor = null;
  /** @type {number | null} Where a selection began. */ #anchor = null;
  /** @type {Bar | undefined} */ #bar;
  #row = -1;
  /** @type {Sketch | null} */ #sketch = null;
  /** @type {Set<string>} */ #blockers = new Set();

  #tip = h('div', { class: 'tip', hidden: true });
  #spoken = h('div', { class: 'unseen', role: 'status' });
  #upper = surface({}, (scene) => this.#drawUpper(scene));
  #lower = surface({}, (scene) => this.#drawLower(scene));
  #lowerAxis = surface({ class: 'axis' }, (scene) => drawAxis(scene, this.viewport.scale, 0));
  #allRows = h('div', {}, this.#lower.canvas);

  /**
   * @param {Pool} pool
   * @param {Span} span
   * @param {{moved: () => void, selected: (span: Span) => void,
   *   opened: (booking: Booking, time: number) => void}} on
   */
  constructor(pool, span, on) {
    this.pool = pool;
    this.on = on;
    const [upperHelp, lowerHelp] = [newId(), newId()];
    this.usageChart = h(
      'div',
      {
        class: 'usage',
        tabindex: 0,
        role: 'application',
        'aria-describedby': upperHelp,
        'aria-label': 'Chart of what is free',
      },
      this.#upper.canvas,
      h(
        'p',
        { id: upperHelp, class: 'keys' },
        '← → read · Shift ← → select · + − zoom · Page Up, Page Down pan',
      ),
    );
    this.ganttChart = h(
      'div',
      {
        class: 'gantt',
        tabindex: 0,
        role: 'application',
        'aria-describedby': lowerHelp,
        'aria-label': 'Gantt chart',
      },
      this.#allRows,
    );
    this.ganttWithAxis = h(
      'div',
      {},
      this.ganttChart,
      this.#lowerAxis.canvas,
      h('p', { id: lowerHelp, class: 'keys' }, '↑ ↓ rows · ← → bars · Enter opens'),
    );
    this.overlay = [this.#tip, this.#spoken];
    this.viewport = new Viewport(span, this.usageChart, () => {
      this.#leave();
      this.update();
      on.moved();
    });
    this.#listen(
      this.usageChart,
      (event) => this.#pointAtUsage(event),
      (event) => this.#usageKey(event),
    );
    this.#listen(
      this.ganttChart,
      (event) => this.#pointAtGantt(event),
      (event) => this.#ganttKey(event),
    );
    this.ganttChart.addEventListener('scroll', this.#lower.redraw);
  }

  /** The rows of the Gantt chart, as of the last update. */
  get rows() {
    return this.#rows;
  }

  get #rowHeight() {
    return this.byNode && (this.pool.gpus ?? 0) > 1 ? TALL_ROW_HEIGHT : ROW_HEIGHT;
  }

  /** Call this after changing any of the public fields. */
  update() {
    const { byNode = [], byPromise = [] } = this.holdings ?? {};
    this.#rows = this.byNode ? byNode : rowsDuring(byPromise, this.viewport.span);
    const height = this.#rows.length * this.#rowHeight;
    const inSight = `${Math.min(height, MOST_ROWS_IN_SIGHT * ROW_HEIGHT)}px`;
    this.#allRows.style.height = `${height}px`;
    this.#lower.canvas.style.height = this.ganttChart.style.height = inSight;
    this.#lowerAxis.redraw();
    this.usageChart.classList.toggle('pans', this.dragPans);
    this.#redraw();
  }

  /**
   * The Gantt chart is the slower to draw, so it follows the answer by a frame.
   * @param {Sketch | null} sketch
   * @param {string[]} blockers The ids to mark as in its way.
   */
  showSketch(sketch, blockers) {
    this.#sketch = sketch;
    this.#blockers = new Set(blockers);
    this.#upper.redraw();
    painted().then(this.#lower.redraw);
  }

  #redraw() {
    this.#upper.redraw();
    this.#lower.redraw();
  }

  /** @param {Scene} scene */
  #drawUpper(scene) {
    if (!this.usage) return;
    drawUsage(scene, this.usage, this.viewport.scale, this.#sketch);
    this.#drawCursor(scene, [24, scene.height - AXIS_HEIGHT]);
    this.usageChart.dataset.drawn = this.#sketch?.tone ?? '';
  }

  /** @param {Scene} scene */
  #drawLower(scene) {
    drawGantt(scene, this.#rows, this.viewport.scale, {
      scroll: this.ganttChart.scrollTop,
      byNode: this.byNode,
      rowHeight: this.#rowHeight,
      row: this.#row,
      picked: this.#bar?.booking.id,
      blockers: this.#blockers,
      sketch: this.#sketch,
    });
    this.#drawCursor(scene, [0, scene.height]);
    this.ganttChart.dataset.drawn = '';
  }

  /**
   * @param {Scene} scene
   * @param {[number, number]} heights
   */
  #drawCursor(scene, [top, bottom]) {
    const x = this.viewport.scale;
    drawBand(scene, x, this.#selection(), scene.colours.text, [top, bottom]);
    if (this.#cursor !== null)
      rule(scene.pen, scene.colours.text, [x(this.#cursor), top, 1, bottom - top]);
  }

  #selection() {
    if (this.#anchor === null || this.#cursor === null || this.#anchor === this.#cursor)
      return undefined;
    return {
      start: Math.min(this.#anchor, this.#cursor),
      end: Math.max(this.#anchor, this.#cursor),
    };
  }

  /** @param {MouseEvent} event From the charts' left edge. */
  #leftOf(event) {
    return event.clientX - this.usageChart.getBoundingClientRect().left;
  }

  /** @param {number} left The round time nearest to it. */
  #roundTimeAt(left) {
    const x = this.viewport.scale;
    const [first, last] = edges(x);
    if (left <= first && this.viewport.span.start <= now()) return now();
    return Math.max(
      now(),
      +roundInterval(x, 2).round(x.invert(Math.max(first, Math.min(left, last)))),
    );
  }

  /**
   * @param {HTMLElement} chart
   * @param {(event: PointerEvent) => void} point
   * @param {(event: KeyboardEvent) => boolean} key Says whether it took the key.
   */
  #listen(chart, point, key) {
    /** @param {MouseEvent} event */
    const pans = (event) =>
      this.dragPans ||
      event.shiftKey ||
      (chart === this.usageChart && event.offsetY > chart.clientHeight - AXIS_HEIGHT);
    /** @type {{left: number, view: Span, selects: boolean, dragged: boolean} | null} */
    let press = null;
    this.viewport.steerBy(chart);
    chart.addEventListener('pointerdown', (event) => {
      const onChart = event.target instanceof HTMLCanvasElement && !event.button && event.isPrimary;
      press = onChart
        ? {
            left: this.#leftOf(event),
            view: this.viewport.span,
            selects: !pans(event),
            dragged: false,
          }
        : null;
      this.#anchor = null;
      point(event);
    });
    chart.addEventListener('pointermove', (event) => {
      if (press && event.buttons)
        press.dragged ||= Math.abs(this.#leftOf(event) - press.left) > LEAST_DRAG;
      if (!press?.dragged || !event.buttons) return point(event);
      chart.setPointerCapture(event.pointerId);
      if (!press.selects) {
        const by = (press.left - this.#leftOf(event)) * timePerPixel(this.viewport.scale);
        return this.viewport.show({ start: press.view.start + by, end: press.view.end + by });
      }
      this.#anchor ??= this.#roundTimeAt(press.left);
      this.#cursor = this.#roundTimeAt(this.#leftOf(event));
      this.#tip.hidden = true;
      this.#redraw();
    });
    chart.addEventListener('pointerup', (event) => {
      const selection = this.#selection();
      if (selection) this.on.selected(selection);
      else if (press && !press.dragged && this.#bar)
        this.#open(this.#bar, +this.viewport.scale.invert(this.#leftOf(event)));
      if (press?.dragged || this.#bar) this.#leave();
      press = null;
    });
    chart.addEventListener(
      'pointerleave',
      (event) => event.pointerType === 'touch' || this.#leave(),
    );
    chart.addEventListener('pointercancel', () => this.#leave());
    chart.addEventListener('blur', () => press || this.#leave());
    chart.addEventListener('keydown', (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (key(event) || this.#viewKey(event)) event.preventDefault();
      this.#spoken.textContent = this.#tip.hidden ? '' : this.#tip.innerText;
    });
  }

  /**
   * @param {Bar} bar
   * @param {number} time Says which date of a series is meant, where two touch.
   */
  #open({ booking, start, end }, time) {
    this.on.opened(booking, Math.max(start, Math.min(time, end - 1)));
  }

  #leave() {
    this.#cursor = this.#anchor = null;
    this.#bar = undefined;
    this.#row = -1;
    this.#tip.hidden = true;
    this.#redraw();
  }

  /**
   * @param {Child[] | undefined} content
   * @param {HTMLElement} chart
   * @param {number} left
   * @param {number} top
   */
  #showTip(content, chart, left, top) {
    this.#tip.hidden = !content;
    fill(this.#tip, content);
    const width = this.#tip.offsetWidth;
    const beside =
      left + 16 + width < chart.clientWidth ? left + 16 : Math.max(0, left - 16 - width);
    const box = chart.getBoundingClientRect();
    const frame = this.#tip.offsetParent?.getBoundingClientRect() ?? box;
    this.#tip.style.translate = `${Math.round(box.left - frame.left + beside)}px ${Math.round(box.top - frame.top + top)}px`;
    this.#redraw();
  }

  /** @param {number} time */
  #readInstant(time) {
    const instant = { start: time, end: time + 1 };
    const step = this.usage && busiest(this.usage, instant);
    // The largest of some would pass for the largest of all.
    const known = this.holdings && !this.partial ? this.holdings.byPromise : [];
    const holders = rowsDuring(known, instant)
      .map((row) => row.bars[0].booking)
      .filter((booking) => !booking.preemptible);
    this.#cursor = time;
    this.#showTip(
      this.usage && step ? instantReadout(time, step, this.usage, holders, this.pool) : undefined,
      this.usageChart,
      this.viewport.scale(time),
      36,
    );
  }

  /** @param {PointerEvent} event */
  #pointAtUsage(event) {
    const x = this.viewport.scale;
    const start = +x.invert(this.#leftOf(event));
    if (start < this.viewport.span.start || start >= this.viewport.span.end) return this.#leave();
    const step = this.usage && busiest(this.usage, { start, end: start + timePerPixel(x) });
    this.#readInstant(Math.max(start, step?.start ?? start));
  }

  /** @param {PointerEvent} event */
  #pointAtGantt(event) {
    const top = event.clientY - this.ganttChart.getBoundingClientRect().top;
    const within = top + this.ganttChart.scrollTop;
    const left = this.#leftOf(event);
    this.#row = Math.floor(within / this.#rowHeight);
    const row = this.#rows[this.#row];
    this.#bar =
      row && barAt(row, this.viewport.scale, left, within % this.#rowHeight, this.#rowHeight);
    this.#showTip(this.#bar && barReadout(this.#bar), this.ganttChart, left, top + 14);
  }

  /** @param {KeyboardEvent} event */
  #viewKey({ key }) {
    const about = this.#cursor ?? undefined;
    if (key === '+' || key === '=') this.viewport.zoom(1 / 2, about);
    else if (key === '-') this.viewport.zoom(2, about);
    else if (key === 'PageUp') this.viewport.pan(-1 / 2);
    else if (key === 'PageDown') this.viewport.pan(1 / 2);
    else if (key === 'Escape') this.#leave();
    else return false;
    return true;
  }

  /** @param {KeyboardEvent} event */
  #usageKey({ key, shiftKey }) {
    if (key !== 'ArrowLeft' && key !== 'ArrowRight') return false;
    const interval = roundInterval(this.viewport.scale, 12);
    const from = this.#cursor ?? Math.max(now(), this.viewport.span.start);
    const next =
      key === 'ArrowLeft' ? interval.floor(new Date(from - 1)) : interval.ceil(new Date(from + 1));
    const time = Math.max(now(), +next);
    const anchor = shiftKey ? (this.#anchor ?? from) : null;
    this.viewport.reveal({ start: time, end: time });
    this.#anchor = anchor;
    this.#readInstant(time);
    const selection = this.#selection();
    if (selection) this.on.selected(selection);
    return true;
  }

  /** @param {KeyboardEvent} event */
  #ganttKey({ key }) {
    if (key === 'Enter' && this.#bar) this.#open(this.#bar, this.viewport.span.start);
    if (!key.startsWith('Arrow') || this.#rows.length === 0) return key === 'Enter';
    const down = Number(key === 'ArrowDown') - Number(key === 'ArrowUp');
    const across = Number(key === 'ArrowRight') - Number(key === 'ArrowLeft');
    this.#row = Math.max(0, Math.min(this.#row + down, this.#rows.length - 1));
    const { start, end } = this.viewport.span;
    const row = this.#rows[this.#row];
    const bars = row.bars
      .filter((bar) => bar.start < end && bar.end > start)
      .sort((a, b) => a.start - b.start);
    const index = down || !this.#bar ? 0 : bars.indexOf(this.#bar) + across;
    this.#bar = bars[Math.max(0, Math.min(index, bars.length - 1))];

    const chart = this.ganttChart;
    const top = this.#row * this.#rowHeight;
    chart.scrollTop = Math.min(
      top,
      Math.max(chart.scrollTop, top + this.#rowHeight - chart.clientHeight),
    );
    const content = this.#bar ? barReadout(this.#bar) : [h('strong', {}, 'Free')];
    this.#showTip(
      [this.byNode && h('p', { class: 'muted' }, row.label), ...content],
      chart,
      this.viewport.scale(Math.max(start, this.#bar?.start ?? 0)),
      top - chart.scrollTop + this.#rowHeight,
    );
    return true;
  }
}
