/* Numbers, sizes and rules, in words. */
import { day, noonOf, parse } from './time.js';

/** @import {Amounts, Booking, Me, Pool, Size, Unit} from './types.js' */

export const number = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 }).format;

/** @param {string} unit As the API names it. */
export const unitText = (unit) =>
  ({ gpus: 'GPUs', gpu_hours: 'GPU-hours', core_hours: 'core-hours' })[unit] ?? unit;

/**
 * @param {number} count
 * @param {string} plural Such as "nodes", or any unit of the API's.
 */
export const counted = (count, plural) =>
  plural === 'memory'
    ? `${number(count / 1024)}G of memory`
    : `${number(count)} ${count === 1 ? unitText(plural).slice(0, -1) : unitText(plural)}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The server names the setting behind a limit, which only an admin at a terminal can use. */
const SETTING = / \((max_[a-z]+|reservations_per_year|public_share|quota|each_user)\)/g;

/** @param {string} message One of the server's. It may start with a name, whose case matters. */
export const sentence = (message) => message.replace(SETTING, '').replace(/[^.?!]$/, '$&.');

/** @param {Size} size */
export const unitOf = (size) =>
  size.unit ?? (size.slots ? 'slots' : size.cores ? 'cores' : 'nodes');

/** @param {Size} size */
export const countOf = (size) => size[unitOf(size)] ?? 0;

/** @param {Size} size */
const gpusOf = ({ gpus, slots = 0, slot }) => gpus ?? slots * (slot?.gpus ?? 0);

/** @param {Size & {kind?: string}} size In GPUs if it has any, whatever it was asked in. */
export const sizeText = (size) =>
  gpusOf(size) && size.kind !== 'outage'
    ? counted(gpusOf(size), 'gpus')
    : counted(countOf(size), unitOf(size));

/** @param {Size & {kind?: string}} size With what its GPUs come as. */
export function fullSizeText(size) {
  const { nodes, slots = 0, cores } = size;
  if (!gpusOf(size) || size.kind === 'outage') return sizeText(size);
  if (nodes) return `${sizeText(size)} (${counted(nodes, 'whole nodes')})`;
  if (unitOf(size) === 'slots' && slots > 1)
    return `${sizeText(size)} (${counted(slots, 'slots')} of ${size.slot?.gpus})`;
  return cores ? `${sizeText(size)} with ${counted(cores, 'cores')}` : sizeText(size);
}

/**
 * How much of the pool it takes. Part of a node counts as its largest share.
 * @param {Size} size
 * @param {Pool} pool
 * @returns {Amounts}
 */
export function amountsOf(size, pool) {
  const { nodes, slots = 0, slot } = size;
  if (nodes) return { nodes, cores: nodes * pool.cores, gpus: nodes * (pool.gpus ?? 0) };
  const [cores, gpus] = [size.cores ?? slots * (slot?.cores ?? 1), gpusOf(size)];
  return { nodes: Math.max(cores / pool.cores, gpus / (pool.gpus || Infinity)), cores, gpus };
}

/** @type {(pool: Pool) => Unit} What it is shown in. */
export const usualUnit = (pool) => (pool.gpus ? 'gpus' : 'nodes');

/** @param {Booking} booking What it is drawn as. */
export const lookOf = ({ kind, preemptible }) => (preemptible ? 'loan' : kind);

/** @param {Booking} booking */
export function kindText(booking) {
  if (!booking.repeat) return capital(lookOf(booking));
  return booking.kind === 'contract' ? 'Recurring contract' : 'Series';
}

/** @param {Pool} pool */
export const shapeText = ({ cores, memory, gpus, gpu_model: model }) =>
  [
    gpus && counted(gpus, model ? `${model} GPUs` : 'GPUs'),
    counted(cores, 'cores'),
    memory && `${memory} memory`,
  ]
    .flatMap((part) => (part ? part.replace(' ', '\u00a0') : []))
    .join(' · ');

/**
 * @param {string[]} names
 * @param {number} most How many to spell out.
 */
export function some(names, most) {
  const listed = names.slice(0, most);
  const last = names.length > most ? `${number(names.length - most)} more` : listed.pop();
  return [listed.join(', '), last].filter(Boolean).join(' and ');
}

/** @param {Me} me Who is in no project. */
export function joinAdvice({ user, rosters }) {
  const leads = rosters.map(({ project, leads = [] }) => `${leads.join(' or ')} for ${project}`);
  const whom = leads.length > 0 ? `a project's lead (${some(leads, 8)}), or an admin,` : 'an admin';
  return `You can look, but not book, until you are in a project. Ask ${whom} to add ${user} to one.`;
}

export const WEEKDAYS = {
  MO: 'Mon',
  TU: 'Tue',
  WE: 'Wed',
  TH: 'Thu',
  FR: 'Fri',
  SA: 'Sat',
  SU: 'Sun',
};

/** @param {string} rule The usual rules in words, and any other as it is. */
export function ruleText(rule) {
  const [, frequency, days, count, until] =
    /^FREQ=(DAILY|WEEKLY|MONTHLY)(?:;BYDAY=([A-Z,]+))?(?:;COUNT=(\d+)|;UNTIL=(\w+))?$/.exec(rule) ??
    [];
  if (!frequency) return rule;
  const names = Object.entries(WEEKDAYS).filter(([code]) => days?.split(',').includes(code));
  const often = days
    ? `Every ${days === 'MO,TU,WE,TH,FR' ? 'weekday' : names.map(([, name]) => name).join(', ')}`
    : capital(frequency.toLowerCase());
  if (until) {
    const last = until.replace(/(....)(..)(..)(T..)?(..)?(..)?/, '$1-$2-$3$4:$5:$6');
    return `${often}, until ${day(until.endsWith('Z') ? parse(last) : noonOf(last.slice(0, 10)))}`;
  }
  return count ? `${often}, ${counted(Number(count), 'times')}` : often;
}
