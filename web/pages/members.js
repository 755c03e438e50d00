/* Who is in a project. Its leads, and admins, can change that. */
import { sendButton } from '../booking/acting.js';
import { ask, failureOf, newKey } from '../lib/api.js';
import { fill, h, icon } from '../lib/dom.js';
import { announceChange } from '../lib/live.js';
import { button, dialog, field, form, toast, writeTrouble } from '../lib/widgets.js';
import { some } from '../lib/words.js';

/** @import {Me, Roster} from '../lib/types.js' */

const MOST_NAMED = 12;

/**
 * @param {string} project
 * @param {string} user
 */
function remove(project, user) {
  dialog(`Remove ${user} from ${project}?`, (close) => {
    const errors = h('div');
    const request = () => ({ op: 'project.set', project, remove: [user] });
    return [
      h('p', {}, 'What they have booked stays with the project.'),
      errors,
      h(
        'div',
        { class: 'actions' },
        button('Cancel', close, { autofocus: true }),
        sendButton('Remove', request, `Removed ${user} from ${project}.`, { close, errors }),
      ),
    ];
  });
}

/** @param {string} project */
function add(project) {
  dialog(`Add to ${project}`, (close) => {
    const names = h('input', {
      autofocus: true,
      required: true,
      autocomplete: 'off',
      autocapitalize: 'off',
    });
    const errors = h('div');
    const submit = async () => {
      const users = names.value.split(/[\s,;]+/).filter(Boolean);
      try {
        await ask({ op: 'project.set', project, add: users, key: newKey() });
        close();
        toast(`Added ${some(users, 3)} to ${project}.`);
        announceChange();
      } catch (error) {
        fill(errors, writeTrouble(failureOf(error)));
      }
    };
    return form(
      { class: 'stack' },
      submit,
      field('User names, with spaces or commas between', names),
      errors,
      h(
        'div',
        { class: 'actions' },
        button('Cancel', close),
        h('button', { type: 'submit', class: 'primary' }, 'Add'),
      ),
    );
  });
}

/**
 * @param {Roster} roster
 * @param {Me} me
 */
export function memberList({ project, members = [], leads = [], groups = [], everyone }, me) {
  const manages = me.admin || leads.includes(me.user);
  /** @param {string} user */
  const label = (user) => (leads.includes(user) ? `${user} (lead)` : user);
  const others = [
    ...groups.map((group) => `the group ${group}`),
    ...(everyone ? ['everyone'] : []),
  ];
  /** @param {string} user */
  const tag = (user) =>
    leads.includes(user) && !me.admin
      ? h('span', {}, label(user))
      : button([label(user), icon('no')], () => remove(project, user), {
          class: 'chip tag',
          'aria-label': `Remove ${user} from ${project}`,
          'data-key': `member ${project} ${user}`,
        });
  return h(
    'div',
    { class: 'members', role: 'group', 'aria-label': `Members of ${project}` },
    h('span', { class: 'muted' }, 'Members '),
    manages
      ? [
          ...members.map(tag),
          h('span', {}, some(others, MOST_NAMED)),
          button('Add…', () => add(project), {
            class: 'chip',
            'aria-label': `Add to ${project}`,
            'data-key': `add ${project}`,
          }),
        ]
      : some([...members.map(label), ...others], MOST_NAMED),
  );
}
