/* A project's share, quota and reservations: how much is gone, and a chart of the window. */
import { drawAxis, drawGrid } from '../chart/axis.js';
import { fillSteps, rule, surface } from '../chart/surface.js';
import { AXIS_HEIGHT } from '../chart/usage.js';
import { h } from '../lib/dom.js';
import { DAY, HOUR, duration, now, parse } from '../lib/time.js';
import { badge, legend } from '../lib/widgets.js';
import { counted, number, unitText } from '../lib/words.js';

/** @import {Allowance, Standing, UserPolicy} from '../lib/types.js' */

/** @param {number} seconds */
const windowText = (seconds) =>
  (seconds * 1000) % DAY ? duration(seconds * 1000) : counted((seconds * 1000) / DAY, 'days');

/** @param {number} amount */
const round = (amount) => number(amount >= 100 ? Math.round(amount) : amount);

/**
 * @param {string} title
 * @param {string} unit
 * @param {Allowance} allowance
 */
function meter(title, unit, { limit, used, idle = 0, promised = 0, left }) {
  const over = used + idle + promised - limit;
  const parts = /** @type {const} */ ([
    ['lease', used, 'used'],
    ['reservation', idle, 'left idle'],
    ['contract', promised, 'promised'],
  ]).filter(([kind, amount]) => amount > 0 || kind === 'lease');
  const whole = Math.max(limit, used + idle + promised) || 1;
  return h(
    'div',
    { class: 'allowance', role: 'group', 'aria-label': title },
    h('h3', {}, title),
    h(
      'p',
      { class: 'figure' },
      h('strong', {}, round(Math.max(0, left))),
      ` of ${round(limit)} ${unitText(unit)} left `,
      over >= 0.05 && badge(`${round(over)} over`, 'bad'),
    ),
    h(
      'div',
      { class: 'meter' },
      parts.map(([kind, amount]) => {
        const part = h('span', { class: `swatch ${kind}` });
        part.style.width = `${(100 * amount) / whole}%`;
        return part;
      }),
    ),
    legend(
      Object.fromEntries(parts.map(([kind, amount, words]) => [kind, `${round(amount)} ${words}`])),
    ),
  );
}

/** @param {Standing} standing */
function windowChart({ start, end, steps = [], owns_cores: owned }) {
  const peak = d3.max(steps, ({ used, idle }) => used + idle) ?? 0;
  const label = `Cores held over the window: at most ${number(peak)}${owned ? `, with ${number(owned)} owned` : ''}.`;
  const points = [...steps, { start: end, used: 0, idle: 0 }];
  return surface({ class: 'window', role: 'img', 'aria-label': label }, (scene) => {
    const { pen, colours, fills, width } = scene;
    const bottom = scene.height - AXIS_HEIGHT;
    const x = d3
      .scaleTime()
      .domain([parse(start), parse(end)])
      .range([0, width]);
    const y = d3
      .scaleLinear()
      .domain([0, Math.max(1, peak, owned ?? 0)])
      .range([bottom, 20]);
    drawGrid(scene, x, 20, bottom);
    fillSteps(
      pen,
      fills.reservation,
      bottom,
      points.map((step) => [x(parse(step.start)), y(step.used + step.idle)]),
    );
    fillSteps(
      pen,
      fills.lease,
      bottom,
      points.map((step) => [x(parse(step.start)), y(step.used)]),
    );
    rule(pen, colours.muted, [0, bottom, width, 1]);
    drawAxis(scene, x, bottom);
    if (owned) rule(pen, colours.text, [0, y(owned), width, 1]);
    pen.textAlign = 'left';
    pen.fillStyle = colours.muted;
    pen.fillText(
      `Cores held: at most ${number(peak)}${owned ? `. The line is the ${number(owned)} owned.` : ''}`,
      0,
      8,
    );
    if (now() < parse(end) - HOUR) rule(pen, colours.accent, [x(now()), 20, 2, bottom - 20]);
  }).canvas;
}

/** @param {Omit<UserPolicy, 'quota'> & Pick<Standing, 'qos'>} policy The limits that are not used up. */
const ruleTexts = ({ max_nodes: nodes, max_gpus: gpus, max_duration: longest, qos }) =>
  [
    typeof nodes === 'number' && `At most ${counted(nodes, 'nodes')} at once`,
    typeof gpus === 'number' && `At most ${counted(gpus, 'gpus')} at once`,
    longest && `Each booking at most ${windowText(longest)}`,
    qos && `Reservations need the QoS ${qos}`,
  ].flatMap((text) => text || []);

/** @param {string | null} pool */
const scopeText = (pool) => (pool ? `in ${pool}` : 'across the site');

/** @type {(title: string, rules: string[]) => HTMLElement | false} */
const ruleList = (title, rules) =>
  rules.length > 0 &&
  h(
    'div',
    { class: 'allowance', role: 'group', 'aria-label': title },
    h('h3', {}, title),
    h(
      'ul',
      {},
      rules.map((text) => h('li', {}, text)),
    ),
  );

/** @param {UserPolicy} policy */
function userRules(policy) {
  const { pool, quota, reservations_per_year: yearly } = policy;
  const rules = ruleTexts(policy);
  if (typeof yearly === 'number') rules.push(`At most ${counted(yearly, 'reservations')} a year`);
  for (const unit of /** @type {const} */ (['core_hours', 'gpu_hours'])) {
    if (typeof quota?.[unit] === 'number')
      rules.push(`At most ${counted(quota[unit], unit)} over ${windowText(quota.window)}`);
  }
  return ruleList(`Limits on each user ${scopeText(pool)}`, rules);
}

/** @param {UserPolicy[]} policies */
export function userLimitsCard(policies) {
  const lists = policies.map(userRules).filter(Boolean);
  return (
    lists.length > 0 && h('div', { class: 'card stack' }, h('div', { class: 'allowances' }, lists))
  );
}

/** @param {Standing[]} policies */
export const standingCards = (policies) =>
  policies.map((standing) => {
    const { pool, share, quota, reservations, window, steps } = standing;
    const where = scopeText(pool);
    const meters = [
      share &&
        (window
          ? meter(`Share ${where}, over ${windowText(window)}`, 'core-hours', share)
          : meter(`Share ${where}, now`, 'cores', share)),
      ...[quota, standing.gpu_quota].map((one) => {
        const name = one?.unit === 'gpu_hours' ? 'GPU quota' : 'Quota';
        return (
          one && meter(`${name} ${where}, over ${windowText(one.window ?? 0)}`, one.unit ?? '', one)
        );
      }),
      reservations &&
        meter(`Reservations ${where} in ${reservations.year}`, 'reservations', reservations),
      ruleList(`Limits ${where}`, ruleTexts(standing)),
    ].filter(Boolean);
    return (
      meters.length > 0 &&
      h(
        'div',
        { class: 'card stack' },
        h('div', { class: 'allowances' }, meters),
        Boolean(
          (share || quota?.unit === 'core_hours') &&
          steps?.some(({ used, idle }) => used + idle > 0),
        ) && windowChart(standing),
      )
    );
  });
