/* The small parts that every page is made of. */
import { fill, h, icon, newId } from './dom.js';
import { capital, number, sentence } from './words.js';

/** @import {Attributes, Child} from './dom.js' */
/** @import {Failure} from './types.js' */

/**
 * @param {Child | Child[]} label
 * @param {(event: Event) => unknown} onclick
 * @param {Attributes} [attributes]
 */
export const button = (label, onclick, attributes = {}) =>
  h('button', { type: 'button', onclick, ...attributes }, label);

/**
 * A button whose action has effects. It takes no press while that is under way, nor the second click
 * of a double one, which may have been meant for what was there before.
 * @param {string} label
 * @param {() => unknown} act
 * @param {Attributes} [attributes]
 */
export function carefulButton(label, act, attributes) {
  const press = async (/** @type {Event} */ event) => {
    if (made.ariaBusy || (event instanceof MouseEvent && event.detail > 1)) return;
    made.ariaBusy = 'true';
    try {
      await act();
    } finally {
      made.ariaBusy = null;
    }
  };
  const made = button(label, press, attributes);
  return made;
}

/**
 * @param {Parameters<typeof icon>[0]} name
 * @param {string} label
 * @param {(event: Event) => unknown} onclick
 */
export const iconButton = (name, label, onclick) =>
  button(icon(name), onclick, { class: 'square', 'aria-label': label, title: label });

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [aside] Goes opposite the label.
 */
export function field(label, control, aside) {
  control.id ||= newId();
  return h(
    'div',
    { class: 'field' },
    h('div', { class: 'label' }, h('label', { for: control.id }, label), aside),
    control,
  );
}

/**
 * A form that is answered here, and never sent by the browser.
 * @param {Attributes} attributes
 * @param {() => unknown} submit
 * @param {...(Child | Child[])} children
 */
export function form(attributes, submit, ...children) {
  const element = h('form', attributes, ...children);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/**
 * Radio buttons that look like one control.
 * @param {string} label
 * @param {Record<string, string>} choices Their labels, by value.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const name = newId();
  return h(
    'div',
    { class: 'segments', role: 'radiogroup', 'aria-label': label },
    Object.entries(choices).map(([value, text]) =>
      h(
        'label',
        {},
        h('input', {
          type: 'radio',
          name,
          value,
          checked: value === chosen,
          onchange: () => choose(value),
        }),
        h('span', {}, text),
      ),
    ),
  );
}

/**
 * @param {string} text
 * @param {'good' | 'bad' | 'warn' | ''} [tone]
 */
export const badge = (text, tone = '') => h('span', { class: `badge ${tone}` }, text);

/** @param {string} kind A patch of the pattern that the charts give it. */
export const swatch = (kind) => h('span', { class: `swatch ${kind}`, 'aria-hidden': 'true' });

/** @param {Record<string, string>} labels By swatch. */
export const legend = (labels) =>
  h(
    'ul',
    { class: 'legend', 'aria-label': 'Key' },
    Object.entries(labels).map(([kind, label]) => h('li', {}, swatch(kind), label)),
  );

/**
 * @param {'good' | 'bad' | 'warn' | 'plain'} tone
 * @param {string} title
 * @param {...(Child | Child[])} children
 */
export function notice(tone, title, ...children) {
  const mark = /** @type {const} */ ({ good: 'yes', bad: 'no', warn: 'warning', plain: 'clock' });
  return h(
    'div',
    { class: `notice ${tone}` },
    icon(mark[tone]),
    h('div', {}, h('strong', {}, title), ...children),
  );
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} advice
 */
export const empty = (title, ...advice) =>
  h('div', { class: 'empty' }, h('strong', {}, title), h('p', {}, ...advice));

export const loading = () =>
  h('div', { class: 'loading', role: 'status' }, h('span', { class: 'spinner' }), 'Loading…');

/**
 * @param {Failure} failure
 * @param {() => unknown} [retry]
 */
export function trouble(failure, retry) {
  if (failure.reason === 'changed') {
    const advice = h('p', {}, 'Nothing was done. Look at its new figures first.');
    return h('div', { role: 'alert' }, notice('warn', 'It has changed since you looked', advice));
  }
  const titles = { not_found: 'Not found', denied: 'Not allowed', refused: 'Refused' };
  const title = Object.entries(titles).find(([error]) => error === failure.error)?.[1];
  return h(
    'div',
    { role: 'alert' },
    notice(
      'bad',
      title ?? "That didn't work",
      h('p', {}, sentence(failure.message)),
      retry && failure.error === 'unavailable' && button('Try again', retry),
    ),
  );
}

/** @param {Failure} failure Of a write, which may have been made if no answer came. */
export function writeTrouble(failure) {
  if (failure.error !== 'unavailable') return trouble(failure);
  const advice = "It may have been recorded. Sending it again is safe: it can't count twice.";
  return h(
    'div',
    { role: 'alert' },
    notice('warn', 'No answer came', h('p', {}, `${sentence(capital(failure.message))} ${advice}`)),
  );
}

/** @param {Record<string, Child | Child[] | 0>} facts By name. Empty ones are left out. */
export const factList = (facts) =>
  h(
    'dl',
    {},
    Object.entries(facts).flatMap(([name, value]) =>
      value ? [h('dt', {}, name), h('dd', {}, value)] : [],
    ),
  );

/** @type {(title: string, about: string, body: Child) => HTMLElement} */
export const section = (title, about, body) =>
  h(
    'section',
    { class: 'stack', 'aria-label': title },
    h('div', {}, h('h2', { class: 'section' }, title), h('p', { class: 'muted' }, about)),
    body,
  );

/**
 * @param {[string, string][]} choices Each value, with its label.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 * @param {Attributes} [attributes]
 */
export function picker(choices, chosen, choose, attributes) {
  const select = h(
    'select',
    attributes,
    choices.map(([value, words]) => h('option', { value, selected: value === chosen }, words)),
  );
  select.addEventListener('change', () => choose(select.value));
  return select;
}

/**
 * @param {string} title
 * @param {Child | Child[]} subtitle
 * @param {...Child} tools
 */
export function heading(title, subtitle, ...tools) {
  document.title = `${title} · earmark`;
  return h(
    'div',
    { class: 'heading' },
    h('div', {}, h('h1', {}, title), h('p', {}, subtitle)),
    ...tools,
  );
}

const ROWS_AT_FIRST = 50;

/**
 * A table that shows more of a long list on request. On a phone, each row becomes a card.
 * @template Item
 * @param {string} label
 * @param {string[]} columns
 * @param {Item[]} items
 * @param {(item: Item) => (Child | Child[])[]} cells
 * @param {{rows: number}} [extent] How many are shown, to be kept from one rendering to the next.
 */
export function table(label, columns, items, cells, extent = { rows: 0 }) {
  const whole = h('div', { class: 'table' });
  const more = () => {
    extent.rows = Math.max(extent.rows, ROWS_AT_FIRST) * 4;
    render();
  };
  const render = () => {
    const shown = items.slice(0, Math.max(extent.rows, ROWS_AT_FIRST));
    fill(
      whole,
      h(
        'table',
        { 'aria-label': label },
        h(
          'thead',
          {},
          h(
            'tr',
            {},
            columns.map((name) =>
              h('th', { scope: 'col' }, h('span', { class: name === 'Actions' && 'unseen' }, name)),
            ),
          ),
        ),
        h(
          'tbody',
          {},
          shown.map((item) =>
            h(
              'tr',
              {},
              cells(item).map((cell) => h('td', {}, cell)),
            ),
          ),
        ),
      ),
      shown.length < items.length &&
        h(
          'p',
          { class: 'more' },
          `${number(shown.length)} of ${number(items.length)}`,
          button('Show more', more, { 'data-key': `more ${label}` }),
        ),
    );
  };
  render();
  return whole;
}

/**
 * Opens a modal dialog, which lasts until `close` is called or the user dismisses it.
 * @param {string} title
 * @param {(close: () => void, signal: AbortSignal) => Child | Child[]} content
 */
export function dialog(title, content) {
  const life = new AbortController();
  const id = newId();
  const box = h('dialog', { 'aria-labelledby': id });
  const close = () => box.close();
  const opener = document.activeElement;
  box.addEventListener('close', () => {
    life.abort();
    box.remove();
    if (opener?.isConnected || document.querySelector('dialog')) return;
    const key = CSS.escape(opener?.getAttribute('data-key') ?? '');
    const heir = document.querySelector(`[data-key="${key}"]`) ?? document.querySelector('main');
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  });
  window.addEventListener('hashchange', close, { signal: life.signal });
  box.append(
    h('div', { class: 'title' }, h('h2', { id }, title), iconButton('no', 'Close', close)),
    h('div', { class: 'stack' }, content(close, life.signal)),
  );
  document.body.append(box);
  box.showModal();
}

export const toasts = h('div', { class: 'toasts', role: 'status' });

/** @param {string} text Says that something is done. */
export function toast(text) {
  const note = h('div', {}, icon('yes'), text);
  toasts.replaceChildren(note);
  setTimeout(() => note.remove(), 6000);
}
