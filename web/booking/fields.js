/* The booking form's controls, for each kind of promise. */
import { h, icon } from '../lib/dom.js';
import { local, now, parse } from '../lib/time.js';
import { button, field } from '../lib/widgets.js';
import { counted, unitText } from '../lib/words.js';
import { COUNT, chip, choice, flag, input, row, text, time } from './controls.js';
import { TURNS, deadlineOf, laterStages, stagesText, startOf } from './draft.js';
import { repeatFields } from './repeats.js';

/** @import {Attributes, Child} from '../lib/dom.js' */
/** @import {Editor} from './controls.js' */
/** @import {Draft, Stage} from './draft.js' */

/** @type {(editor: Editor, label: string) => HTMLElement} */
const startField = (editor, label) =>
  field(
    label,
    time(editor, 'start', startOf(editor.draft)),
    chip('Now', !editor.draft.start, () => editor.rebuild({ start: '' })),
  );

/** @param {Editor} editor */
function projectField(editor) {
  const { draft, me, projects } = editor;
  if (!me.admin && projects.includes(draft.project)) {
    return choice(
      editor,
      'Project',
      'project',
      projects.map((name) => [name, name]),
    );
  }
  const box = text(editor, 'Project', 'project', { list: 'projects' });
  box.append(
    h(
      'datalist',
      { id: 'projects' },
      projects.map((value) => h('option', { value })),
    ),
  );
  return box;
}

/** @param {Draft} draft What its slots come to. */
function totalText({ count, slot_cores: cores, slot_gpus: gpus }) {
  const parts = [
    +gpus > 0 && counted(+count * +gpus, 'gpus'),
    counted(+count * (+cores || 1), 'cores'),
  ];
  return +count > 0 ? `That is ${parts.filter(Boolean).join(' and ')} in all.` : '';
}

/** @param {Editor} editor */
function sizeFields(editor) {
  const { draft, pool } = editor;
  const slots = draft.unit === 'slots';
  const units = [
    ...(pool.gpus || draft.unit === 'gpus' ? ['gpus'] : []),
    'nodes',
    'cores',
    'slots',
  ];
  return [
    row(
      projectField(editor),
      text(editor, 'How many', 'count', COUNT),
      choice(
        editor,
        'Of',
        'unit',
        units.map((unit) => [unit, unitText(unit)]),
      ),
    ),
    draft.unit === 'gpus' && flag(editor, 'Spread them over any nodes', 'spread'),
    slots &&
      row(
        text(editor, 'Cores a slot', 'slot_cores', { ...COUNT, placeholder: '1' }),
        text(editor, 'Memory', 'slot_memory', { placeholder: 'such as 4G' }),
        Boolean(pool.gpus) &&
          text(editor, 'GPUs a slot', 'slot_gpus', { ...COUNT, min: 0, placeholder: '0' }),
      ),
    slots && h('p', { class: 'muted total' }, totalText(draft)),
  ];
}

/** @param {Editor} editor */
function timeFields(editor) {
  const { draft, edit, rebuild } = editor;
  const series = draft.kind === 'series';
  const never = draft.end === 'never';
  return h(
    'div',
    { class: 'times' },
    startField(editor, series ? 'First start' : 'Start'),
    field(
      series ? 'First end' : 'End',
      time(editor, 'end', parse(draft.end)),
      !series && chip('Never', never, () => rebuild({ end: never ? '' : 'never' })),
    ),
    field(
      'Length',
      input('length', draft.end ? '' : draft.length, (length) => edit({ length, end: '' }), {
        placeholder: never ? '' : '2d 4h',
      }),
    ),
  );
}

/** @param {Editor} editor */
function stageFields(editor) {
  const stages = laterStages(editor.draft);
  const gang = { ...COUNT, placeholder: 'all' };
  const later = stages.map((stage, index) => {
    /** @type {(label: string, name: keyof Stage, attributes?: Attributes) => HTMLElement} */
    const part = (label, name, attributes) =>
      field(
        label,
        input(
          `${name} ${index}`,
          stage[name],
          (value) => {
            stage[name] = value;
            editor.edit({ stages: stagesText(stages) });
          },
          attributes,
        ),
      );
    const remove = () =>
      editor.rebuild({ stages: stagesText(stages.filter((other) => other !== stage)) });
    return h(
      'div',
      { class: 'row', role: 'group', 'aria-label': `Stage ${index + 2}` },
      part(`Stage ${index + 2}`, 'count', COUNT),
      part('Runs for', 'runs'),
      part('At once', 'gang', gang),
      button(icon('no'), remove, { class: 'square', 'aria-label': 'Remove', 'data-key': 'stage' }),
    );
  });
  const add = () =>
    editor.rebuild({ stages: stagesText([...stages, { count: '1', runs: '1h', gang: '' }]) });
  return [
    row(
      text(editor, 'Runs for', 'runs'),
      text(editor, 'At once', 'gang', gang),
      button('Add stage', add, { 'data-key': 'stage' }),
    ),
    ...later,
    later.length > 0 &&
      choice(editor, 'Stages run', 'mode', [
        ['all', 'All, in any order'],
        ['order', 'In order'],
        ['order_no_gap', 'In order, with no gap'],
        ['any', 'Any one of them'],
      ]),
  ];
}

/** @param {Editor} editor */
const pinField = (editor) =>
  Boolean(editor.pool.hosts || editor.draft.on) &&
  text(editor, 'On these nodes', 'on', { placeholder: `any of ${editor.pool.hosts}` });

/** @param {Editor} editor */
function turnField(editor) {
  const { draft, pool } = editor;
  const lends = pool.lending && draft.kind === 'lease';
  const turns = Object.entries(TURNS).filter(
    ([turn]) => turn !== 'preemptible' || lends || turn === draft.turn,
  );
  return choice(editor, 'If there is no room', 'turn', [['', 'Say what would fit'], ...turns]);
}

/** @param {Editor} editor */
function moreFields(editor) {
  const { kind } = editor.draft;
  const name = text(editor, 'Name', 'name', { placeholder: 'generated' });
  const note = text(editor, 'Note', 'note', { placeholder: 'what it is for' });
  if (kind === 'contract') {
    return [
      row(
        name,
        choice(editor, 'Prefer', 'prefer', [
          ['flat', 'A quiet time'],
          ['early', 'Early'],
          ['late', 'Late'],
        ]),
      ),
      note,
      flag(editor, "Don't move it once it is planned", 'fixed'),
    ];
  }
  const shared = [
    row(name, text(editor, 'QoS', 'qos')),
    note,
    pinField(editor),
    kind !== 'series' && !editor.draft.turn && turnField(editor),
  ];
  if (kind === 'lease') {
    return [
      ...shared,
      text(editor, 'In the reservation', 'reservation', { placeholder: 'project/name' }),
    ];
  }
  return [
    ...shared,
    text(editor, 'Only for these users', 'users', { placeholder: 'the whole project' }),
    flag(editor, 'Flexible: idle nodes may be exchanged', 'flexible'),
    kind === 'reservation' && flag(editor, 'Take nodes as they free up', 'first_available'),
  ];
}

/**
 * @param {Editor} editor
 * @returns {Child[]}
 */
export function fieldsOf(editor) {
  const { draft } = editor;
  if (draft.kind === 'outage') {
    return [
      row(
        text(editor, 'Name', 'name', { placeholder: 'generated' }),
        text(editor, 'How many nodes', 'count', COUNT),
      ),
      Boolean(editor.pool.hosts) &&
        text(editor, 'Or which nodes', 'on', { placeholder: editor.pool.hosts }),
      timeFields(editor),
    ];
  }
  const more = h(
    'details',
    {
      open:
        editor.more || Boolean(draft.on || draft.reservation || draft.first_available || draft.qos),
    },
    h('summary', { 'data-key': 'more' }, 'More options'),
    h('div', { class: 'stack' }, moreFields(editor)),
  );
  more.addEventListener('toggle', () => (editor.more = more.open));
  if (draft.kind !== 'contract') {
    return [
      ...sizeFields(editor),
      timeFields(editor),
      ...(draft.kind === 'series' ? repeatFields(editor) : []),
      Boolean(draft.turn) && turnField(editor),
      more,
    ];
  }
  return [
    ...sizeFields(editor),
    ...stageFields(editor),
    startField(editor, 'Not before'),
    field('Deadline', time(editor, 'deadline', deadlineOf(draft))),
    more,
  ];
}

/**
 * Brings up to date the controls that follow from the others.
 * @param {HTMLElement} form
 * @param {Draft} draft
 * @param {{end: string, length: string}} derived As the controls take them.
 */
export function showDerived(form, draft, derived) {
  const values = {
    start: local(draft.start ? parse(draft.start) : now()),
    deadline: local(deadlineOf(draft)),
    ...(draft.end ? { length: derived.length } : { end: derived.end }),
  };
  for (const [key, value] of Object.entries(values)) {
    const box = form.querySelector(`input[data-key="${key}"]`);
    if (box instanceof HTMLInputElement && box !== document.activeElement) box.value = value;
  }
  form.querySelector('.total')?.replaceChildren(totalText(draft));
  form.querySelector('[data-key="Now"]')?.setAttribute('aria-pressed', String(!draft.start));
  form
    .querySelector('[data-key="Never"]')
    ?.setAttribute('aria-pressed', String(draft.end === 'never'));
}
