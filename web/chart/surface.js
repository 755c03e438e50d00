/* A canvas that follows its size on the page and the theme, and the paints that go on it. */
import { h } from '../lib/dom.js';

/** @import {Attributes} from '../lib/dom.js' */

export const PALETTE = /** @type {const} */ ([
  'series-1',
  'series-2',
  'series-3',
  'series-4',
  'series-5',
  'series-6',
]);
const COLOURS = /** @type {const} */ ([
  'text',
  'muted',
  'line',
  'card',
  'accent',
  'bad',
  'free',
  'leased',
  'on-leased',
  'borrowed',
  'borrowed-mark',
  'reserved',
  'reserved-mark',
  'contract',
  'contract-mark',
  'down',
  'down-mark',
  'over',
  'over-mark',
  'weekend',
  ...PALETTE,
]);

/** @typedef {Record<typeof COLOURS[number], string>} Colours */
/** @typedef {Record<'lease' | 'loan' | 'reservation' | 'contract' | 'outage' | 'over', string | CanvasPattern>} Fills */
/** @typedef {{pen: CanvasRenderingContext2D, width: number, height: number, colours: Colours, fills: Fills}} Scene */

/** @param {HTMLCanvasElement} canvas */
const penOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

/**
 * @param {string} ground
 * @param {string} mark
 * @param {string} path In a tile of 8 by 8.
 */
function pattern(ground, mark, path) {
  const scale = Math.ceil(devicePixelRatio);
  const pen = penOf(h('canvas', { width: 8 * scale, height: 8 * scale }));
  pen.scale(scale, scale);
  pen.fillStyle = ground;
  pen.fillRect(0, 0, 8, 8);
  pen.strokeStyle = mark;
  pen.lineWidth = 1.2;
  pen.stroke(new Path2D(path));
  const made = pen.createPattern(pen.canvas, 'repeat');
  made?.setTransform(new DOMMatrix().scale(1 / scale));
  return made ?? ground;
}

/** Each kind has a pattern as well as a colour. */
function mixPaints() {
  const probe = document.body.appendChild(h('span'));
  const colours = /** @type {Colours} */ (
    Object.fromEntries(
      COLOURS.map((name) => {
        probe.style.color = `var(--${name})`;
        return [name, getComputedStyle(probe).color];
      }),
    )
  );
  const font = `11px ${getComputedStyle(probe).fontFamily}`;
  probe.remove();
  const rising = 'M-1 9L9-1M-1 1L1-1M7 9L9 7';
  const fills = {
    lease: colours.leased,
    loan: pattern(colours.borrowed, colours['borrowed-mark'], 'M0 2h8M0 6h8'),
    reservation: pattern(colours.reserved, colours['reserved-mark'], rising),
    contract: pattern(colours.contract, colours['contract-mark'], 'M1 2h2M5 6h2'),
    outage: pattern(colours.down, colours['down-mark'], `${rising}M-1-1L9 9`),
    over: pattern(colours.over, colours['over-mark'], 'M2 0v8M6 0v8'),
  };
  return { colours, fills, font };
}

/** @type {ReturnType<typeof mixPaints> | null} */
let paints = null;

/** @type {WeakMap<Element, () => void>} */
const painters = new WeakMap();

const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.isConnected) painters.get(target)?.();
  }
});

export function repaintAll() {
  paints = null;
  for (const canvas of document.querySelectorAll('canvas')) painters.get(canvas)?.();
}

matchMedia('(prefers-color-scheme: dark)').addEventListener('change', repaintAll);

/**
 * @param {Attributes} attributes
 * @param {(scene: Scene) => void} draw Works in CSS pixels, on a clear canvas.
 */
export function surface(attributes, draw) {
  const canvas = h('canvas', attributes);
  let frame = 0;
  const paint = () => {
    cancelAnimationFrame(frame);
    frame = 0;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height) return;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = penOf(canvas);
    paints ??= mixPaints();
    pen.scale(canvas.width / width, canvas.height / height);
    pen.font = paints.font;
    pen.textBaseline = 'middle';
    draw({ pen, width, height, colours: paints.colours, fills: paints.fills });
  };
  painters.set(canvas, paint);
  sizes.observe(canvas);
  return {
    canvas,
    redraw() {
      frame ||= requestAnimationFrame(paint);
    },
  };
}

/**
 * The text, cut short if it is wider than `room`.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} room
 * @param {number} [fewest] With room for fewer letters, it is left out.
 */
export function fitted(pen, text, room, fewest = 6) {
  const { width } = pen.measureText(text);
  if (width <= room) return text;
  const letters = [...text];
  const kept = Math.floor((letters.length * room) / width) - 2;
  return kept < fewest ? '' : `${letters.slice(0, kept).join('')}…`;
}

/**
 * Fills from a level up to a line of steps.
 * @param {CanvasRenderingContext2D} pen
 * @param {string | CanvasPattern} paint
 * @param {number} base
 * @param {[number, number][]} corners Where each step starts.
 */
export function fillSteps(pen, paint, base, corners) {
  pen.beginPath();
  d3.area().curve(d3.curveStepAfter).y0(base).context(pen)(corners);
  pen.fillStyle = paint;
  pen.fill();
}

/**
 * A crisp line, level or upright.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} colour
 * @param {number[]} box Its x, y, width and height, one of which is 1.
 */
export function rule(pen, colour, [x, y, width, height]) {
  pen.fillStyle = colour;
  pen.fillRect(Math.round(x), Math.round(y), width, height);
}
