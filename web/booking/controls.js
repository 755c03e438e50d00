/* The kinds of control that the booking form is made of, each bound to a part of its draft. */
import { h } from '../lib/dom.js';
import { iso, local, parse } from '../lib/time.js';
import { button, field, picker } from '../lib/widgets.js';

/** @import {Attributes, Child} from '../lib/dom.js' */
/** @import {Me, Pool} from '../lib/types.js' */
/** @import {Draft} from './draft.js' */

/**
 * `edit` changes the draft as the user types. `rebuild` does too, and then makes the controls anew.
 * `unfinished` has the times that are cleared or only partly typed.
 * @typedef {{draft: Draft, pool: Pool, me: Me, projects: string[], more: boolean,
 *   unfinished: Set<string>, edit: (change: Partial<Draft>) => void,
 *   rebuild: (change: Partial<Draft>) => void}} Editor
 */

/** @param {...Child} fields */
export const row = (...fields) => h('div', { class: 'row' }, ...fields);

/**
 * @param {string} key
 * @param {string} value
 * @param {(value: string) => void} changed
 * @param {Attributes} [attributes]
 */
export function input(key, value, changed, attributes) {
  const box = h('input', {
    value,
    'data-key': key,
    autocomplete: 'off',
    autocapitalize: 'off',
    spellcheck: 'false',
    ...attributes,
  });
  box.addEventListener('input', () => changed(box.value));
  return box;
}

/** @type {(editor: Editor, label: string, name: keyof Draft, attributes?: Attributes) => HTMLElement} */
export const text = ({ draft, edit }, label, name, attributes) =>
  field(
    label,
    input(name, draft[name], (value) => edit({ [name]: value }), attributes),
  );

export const COUNT = { type: 'number', min: 1, inputmode: 'numeric' };

/** @type {(editor: Editor, label: string, name: keyof Draft, choices: [string, string][]) => HTMLElement} */
export const choice = ({ draft, rebuild }, label, name, choices) =>
  field(
    label,
    picker(choices, draft[name], (value) => rebuild({ [name]: value }), { 'data-key': name }),
  );

/** @type {(editor: Editor, label: string, name: keyof Draft) => HTMLElement} */
export const flag = ({ draft, edit }, label, name) =>
  h(
    'label',
    { class: 'check' },
    h('input', {
      type: 'checkbox',
      'data-key': name,
      checked: Boolean(draft[name]),
      onchange: () => edit({ [name]: draft[name] ? '' : 'yes' }),
    }),
    label,
  );

/** @type {(editor: Editor, name: keyof Draft, shown: number) => HTMLInputElement} */
export const time = ({ edit, unfinished }, name, shown) =>
  input(
    name,
    local(shown),
    (value) => {
      if (!value) unfinished.add(name);
      edit(value ? { [name]: iso(parse(value)) } : {});
    },
    { type: 'datetime-local', max: '9999-12-31T23:59' },
  );

/** @type {(label: string, pressed: boolean, press: () => void) => HTMLElement} */
export const chip = (label, pressed, press) =>
  button(label, press, { class: 'chip', 'aria-pressed': String(pressed), 'data-key': label });
