/* One question to every pool: where could this start soonest? */
import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { keepFilled, successive } from '../lib/live.js';
import { poolLink, remember } from '../lib/route.js';
import { MINUTE, duration, now, parse, when } from '../lib/time.js';
import { badge, empty, field, form, heading, picker, table } from '../lib/widgets.js';
import { shapeText, unitText } from '../lib/words.js';

/** @import {Me, Pool} from '../lib/types.js' */
/** @import {Page} from './shell.js' */

/** @typedef {{project: string, count: string, unit: string, length: string, needs: string}} Question */
/** @typedef {{pool: string, start?: string | null}} Answer */

/** @param {string} choice Of what is counted, as a request's fields. */
const unitFields = (choice) =>
  choice === 'spread' ? { unit: 'gpus', spread: 'yes' } : { unit: choice, spread: '' };

/** @param {string} choice */
const choiceText = (choice) =>
  choice === 'spread' ? 'GPUs, spread over any nodes' : unitText(choice);

/** @param {Pool} pool */
const featuresOf = ({ gpu_model: model, features }) => [...(model ? [model] : []), ...features];

/** @param {Answer['start']} start */
function startCell(start) {
  if (!start) return badge('No room ahead');
  const wait = parse(start) - now();
  if (wait < MINUTE) return badge('Now', 'good');
  return h('div', {}, when(parse(start)), h('p', { class: 'muted' }, `In ${duration(wait)}`));
}

/**
 * @param {Answer[]} answers
 * @param {Pool[]} pools
 * @param {Question} question
 */
function answerTable(answers, pools, { project, count, unit, length }) {
  if (answers.length === 0)
    return empty(
      'No pool could ever hold that',
      unit === 'gpus' && 'GPUs come on one node, or as whole nodes, unless they are spread.',
    );
  return table(
    'Soonest starts',
    ['Pool', 'Each node', 'Soonest start', 'Actions'],
    answers,
    ({ pool: name, start }) => {
      const pool = pools.find((one) => one.pool === name);
      const href = poolLink(name, { project, count, ...unitFields(unit), length, turn: 'asap' });
      return [
        h('strong', {}, name),
        pool && shapeText(pool),
        startCell(start),
        start &&
          h(
            'div',
            { class: 'actions' },
            h('a', { href, class: 'go', 'data-key': name }, `Book on ${name}…`),
          ),
      ];
    },
  );
}

/**
 * @param {Pool[]} pools
 * @param {Me} me
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
function finder(pools, me, query, signal) {
  const units = [...(pools.some((pool) => pool.gpus) ? ['gpus', 'spread'] : []), 'nodes', 'cores'];
  const features = [...new Set(pools.flatMap(featuresOf))].sort();
  /** @type {(name: string, choices: string[]) => string} */
  const oneOf = (name, choices) =>
    choices.find((one) => one === query.get(name)) ?? choices[0] ?? '';
  /** @type {Question} */
  const question = {
    project: oneOf('project', me.projects),
    count: query.get('count') ?? '1',
    unit: oneOf('unit', units),
    length: query.get('length') ?? '4h',
    needs: oneOf('needs', ['', ...features]),
  };
  const answers = h('div', { class: 'card flush', 'aria-live': 'polite' });
  const nextView = successive(signal);

  function answer() {
    const view = nextView();
    const { project, count, unit, length, needs } = question;
    if (!count || !length.trim()) return fill(answers, empty('Say how many, and for how long'));
    const request = {
      op: 'fit',
      find: 'start',
      project: project || undefined,
      [unitFields(unit).unit]: Number(count),
      spread: unit === 'spread' || undefined,
      duration: length,
      needs: needs ? [needs] : undefined,
    };
    /** @type {() => Promise<{pools: Answer[]}>} */
    const load = () => ask(request, { signal: view });
    keepFilled(answers, view, load, (found) => answerTable(found.pools, pools, question));
  }

  /** @type {(name: keyof Question) => (value: string) => void} */
  const edit = (name) => (value) => {
    question[name] = value;
    remember(question);
    answer();
  };
  /** @type {(label: string, name: keyof Question, type: string) => HTMLElement} */
  const text = (label, name, type) => {
    const input = h('input', { type, value: question[name], autocomplete: 'off' });
    input.addEventListener('input', () => edit(name)(input.value));
    return field(label, input);
  };
  /** @type {(label: string, name: keyof Question, values: string[], words?: (value: string) => string) => HTMLElement} */
  const choice = (label, name, values, words = (value) => value || 'anything') =>
    field(
      label,
      picker(
        values.map((value) => [value, words(value)]),
        question[name],
        edit(name),
      ),
    );
  answer();
  return [
    form(
      { class: 'card row wraps', 'aria-label': 'What you need' },
      answer,
      me.projects.length > 1 && choice('Project', 'project', me.projects),
      text('How many', 'count', 'number'),
      choice('Of', 'unit', units, choiceText),
      text('Length', 'length', 'text'),
      features.length > 0 && choice('With', 'needs', ['', ...features]),
    ),
    answers,
  ];
}

/** @type {Page} */
export function findPage(main, { me, route, signal }) {
  const body = h('div', { class: 'stack' });
  fill(main, heading('Find', 'Where your work could start soonest, across all pools.'), body);
  /** @type {Pool[] | undefined} Loaded once, so that the form stays as it is. */
  let pools;
  const load = async () =>
    (pools ??= /** @type {{pools: Pool[]}} */ (await ask({ op: 'pool.list' }, { signal })).pools);
  keepFilled(body, signal, load, (all) => finder(all, me, route.query, signal));
}
