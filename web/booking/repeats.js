/* The booking form's controls for a series: its rule, its last day, and the dates to leave out. */
import { zone } from '../lib/api.js';
import { h, icon, newId } from '../lib/dom.js';
import { day, noonOf } from '../lib/time.js';
import { button, field } from '../lib/widgets.js';
import { WEEKDAYS } from '../lib/words.js';
import { COUNT, choice, flag, input, row, text } from './controls.js';
import { exceptions } from './draft.js';

/** @import {Editor} from './controls.js' */

const DATE = { type: 'date', max: '9999-12-31' };

/** @param {Editor} editor */
function weekdayField({ draft, edit }) {
  const boxes = Object.keys(WEEKDAYS).map((value) =>
    h('input', {
      type: 'checkbox',
      value,
      'data-key': value,
      checked: draft.days.split(',').includes(value),
    }),
  );
  const onchange = () =>
    edit({
      days: boxes
        .filter((box) => box.checked)
        .map((box) => box.value)
        .join(),
    });
  const id = newId();
  return h(
    'div',
    { role: 'group', 'aria-labelledby': id, onchange },
    h('div', { class: 'label' }, h('span', { id }, "Days, if not the start's")),
    h(
      'div',
      { class: 'segments' },
      Object.values(WEEKDAYS).map((name, index) =>
        h('label', {}, boxes[index], h('span', {}, name)),
      ),
    ),
  );
}

/** @param {Editor} editor A last day and a number of times each take the other's place. */
function limitFields({ draft, edit }) {
  const changeTimes = (/** @type {string} */ value) => {
    until.value = '';
    edit({ times: value, until: '' });
  };
  const changeUntil = (/** @type {string} */ value) => {
    times.value = '';
    edit({ times: '', until: value });
  };
  const times = input('times', draft.until ? '' : draft.times, changeTimes, COUNT);
  const until = input('until', draft.until, changeUntil, DATE);
  return [field('Last day', until), field('Times', times)];
}

/** @param {Editor} editor */
function exceptionFields({ draft, rebuild }) {
  const dates = exceptions(draft);
  /** @param {string[]} chosen */
  const set = (chosen) => rebuild({ except: [...new Set(chosen)].filter(Boolean).sort().join() });
  const box = h('input', { ...DATE, 'data-key': 'except' });
  const add = () => set([...dates, box.value]);
  // Enter would otherwise book the series, with that date still in it.
  box.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    add();
  });
  return [
    row(field('A date to leave out', box), button('Leave out', add, { 'data-key': 'leave' })),
    dates.length > 0 &&
      h(
        'div',
        { class: 'badges' },
        dates.map((date) =>
          button([day(noonOf(date)), icon('no')], () => set(dates.filter((one) => one !== date)), {
            class: 'chip tag',
            'aria-label': `Put back ${day(noonOf(date))}`,
          }),
        ),
      ),
  ];
}

/** @param {Editor} editor A link keeps the zone of whoever made it. */
const zoneNote = ({ draft, rebuild }) =>
  draft.tz !== zone &&
  h(
    'p',
    { class: 'muted' },
    `Its days and dates are those of ${draft.tz}. `,
    button('Use my zone', () => rebuild({ tz: zone }), { class: 'chip' }),
  );

/** @param {Editor} editor */
export function repeatFields(editor) {
  const { every } = editor.draft;
  return [
    row(
      choice(editor, 'Repeats', 'every', [
        ['DAILY', 'Daily'],
        ['WEEKLY', 'Weekly'],
        ['MONTHLY', 'Monthly'],
        ['rule', 'By a rule'],
      ]),
      ...(every === 'rule' ? [] : limitFields(editor)),
    ),
    every === 'WEEKLY' && weekdayField(editor),
    every === 'rule' &&
      text(editor, 'Rule', 'rule', { placeholder: 'FREQ=WEEKLY;INTERVAL=2;BYDAY=MO' }),
    ...exceptionFields(editor),
    zoneNote(editor),
    flag(editor, "Skip the times that don't fit", 'skip_conflicts'),
  ];
}
