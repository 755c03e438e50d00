/* The stretch of time that the charts show, and the gestures that move it. */
import { DAY, HORIZON, HOUR, now } from '../lib/time.js';

/** @import {Span} from '../lib/types.js' */

export const SHORTEST = HOUR;
const LONGEST = 2 * 366 * DAY;
const RIGHT_MARGIN = 14;

export class Viewport {
  /**
   * @param {Span} span
   * @param {HTMLElement} frame As wide as the charts.
   * @param {() => void} moved
   */
  constructor(span, frame, moved) {
    this.frame = frame;
    this.moved = moved;
    this.span = Viewport.allowed(span);
  }

  /** @param {Span} span The nearest that lies ahead, and is neither too short nor too long. */
  static allowed({ start, end }) {
    const length = Math.min(Math.max(end - start, SHORTEST), LONGEST);
    const first = Math.max(now(), Math.min(start, now() + HORIZON - length));
    return { start: first, end: first + length };
  }

  get length() {
    return this.span.end - this.span.start;
  }

  /** Leaves room on the left for the Gantt chart's labels. */
  get scale() {
    const width = this.frame.clientWidth;
    return d3
      .scaleTime()
      .domain([this.span.start, this.span.end])
      .range([width < 560 ? 72 : 132, width - RIGHT_MARGIN]);
  }

  /** @param {Span} span */
  show(span) {
    this.span = Viewport.allowed(span);
    this.moved();
  }

  /** @param {number} share Of the view's length. */
  pan(share) {
    const by = share * this.length;
    this.show({ start: this.span.start + by, end: this.span.end + by });
  }

  /**
   * @param {number} factor Above 1 to see more.
   * @param {number} [about] The time that stays put.
   */
  zoom(factor, about = (this.span.start + this.span.end) / 2) {
    const { start, end } = this.span;
    this.show({ start: about + (start - about) * factor, end: about + (end - about) * factor });
  }

  /** @param {Span} span Moves only if its start is out of sight. */
  reveal({ start, end }) {
    if (start < this.span.end && (start >= this.span.start || this.span.start <= now())) return;
    const length = Math.max(this.length, Number.isFinite(end) ? (end - start) * 1.5 : 0);
    this.show({ start: start - length / 6, end: start + (length * 5) / 6 });
  }

  /**
   * Lets a pinch or Ctrl and the wheel zoom, and a sideways wheel pan. The plain wheel and one
   * finger are left to scroll the page.
   * @param {HTMLElement} element
   */
  steerBy(element) {
    let base = this.scale;
    const target = d3.select(/** @type {Element} */ (element));
    target
      .call(
        d3
          .zoom()
          .filter(() =>
            d3.event.type === 'wheel'
              ? d3.event.ctrlKey || d3.event.metaKey
              : d3.event.touches?.length > 1,
          )
          .on('start', () => (base = this.scale))
          .on('zoom', () => {
            const [start, end] = d3.event.transform.rescaleX(base).domain();
            this.show({ start: +start, end: +end });
          })
          .on('end', () => target.property('__zoom', d3.zoomIdentity)),
      )
      .on('dblclick.zoom', null)
      .style('touch-action', 'pan-y');
    element.addEventListener(
      'wheel',
      (event) => {
        if (Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
        event.preventDefault();
        this.pan(event.deltaX / this.frame.clientWidth);
      },
      { passive: false },
    );
  }
}
