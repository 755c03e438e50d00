/* What has happened to the user's promises, and the ways to hear of it elsewhere. */
import { ask, failureOf, newKey } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { announceChange, keepFilled } from '../lib/live.js';
import { parse, when } from '../lib/time.js';
import {
  carefulButton,
  empty,
  field,
  form,
  heading,
  picker,
  toast,
  writeTrouble,
} from '../lib/widgets.js';
import { LOSSES, loadNotices, markRead, noticeList, readUpTo } from './inbox.js';

/** @import {Me, Request, Subscription} from '../lib/types.js' */
/** @import {Page} from './shell.js' */

const TROUBLES = [...LOSSES, 'broken', 'overdue', 'reclaiming'];

/**
 * Sends a setting, which does no harm if it is sent twice. Gives null if that failed.
 * @template Reply
 * @param {Request} request
 * @param {HTMLElement} errors
 * @param {string} success
 * @returns {Promise<Reply | null>}
 */
async function save(request, errors, success) {
  try {
    /** @type {Reply} */
    const reply = await ask({ ...request, key: newKey() });
    fill(errors);
    toast(success);
    announceChange();
    return reply;
  } catch (error) {
    fill(errors, writeTrouble(failureOf(error)));
    return null;
  }
}

/**
 * @param {Subscription} subscribed
 * @param {HTMLElement} errors
 */
function subscriptionRow({ subscription, email, events, sent, last_error: error }, errors) {
  /** @type {(verb: string, op: string, success: string) => HTMLElement} */
  const action = (verb, op, success) =>
    carefulButton(verb, () => save({ op, subscription }, errors, success), {
      class: 'chip',
      'aria-label': `${verb} ${email}`,
      'data-key': `${verb} ${subscription}`,
    });
  const state = error
    ? `The last try failed: ${error}`
    : sent
      ? `Last sent on ${when(parse(sent))}.`
      : 'Nothing has been sent yet.';
  return h(
    'li',
    {},
    h(
      'div',
      {},
      h('strong', {}, email),
      h('p', { class: 'muted' }, events ? 'Some notices. ' : 'All notices. ', state),
    ),
    action('Test', 'notify.test', `A test is on its way to ${email}.`),
    action('Stop', 'notify.remove', `No more mail goes to ${email}.`),
  );
}

/**
 * @param {Me} me
 * @param {AbortSignal} signal
 */
function mailCard(me, signal) {
  const [current, errors] = [h('div'), h('div')];
  const address = h('input', { type: 'email', required: true, autocomplete: 'email' });
  let which = '';
  const choice = picker(
    [
      ['', 'All notices'],
      ['troubles', 'Only losses and warnings'],
    ],
    which,
    (value) => (which = value),
  );
  const load = async () => {
    /** @type {{subscriptions: Subscription[]}} */
    const { subscriptions } = await ask({ op: 'notify.list', user: me.user }, { signal });
    return subscriptions.filter(({ email }) => email);
  };
  keepFilled(
    current,
    signal,
    load,
    (all) =>
      all.length > 0 &&
      h(
        'ul',
        { class: 'dates' },
        all.map((one) => subscriptionRow(one, errors)),
      ),
  );
  const subscribe = async () => {
    const request = {
      op: 'notify.add',
      email: address.value,
      events: which ? TROUBLES : undefined,
    };
    if (await save(request, errors, `Notices will be mailed to ${address.value}.`))
      address.value = '';
  };
  return form(
    { class: 'card stack', 'aria-label': 'Mail' },
    subscribe,
    h('h2', {}, 'Mail'),
    current,
    field('Address', address),
    field('Send', choice),
    errors,
    h('button', { type: 'submit' }, 'Mail me'),
  );
}

/** @param {AbortSignal} signal The server keeps only a digest of the address, so it is shown once. */
function calendarCard(signal) {
  const [state, made, errors] = [h('div'), h('div', { class: 'stack' }), h('div')];
  const op = 'calendar.address';
  const make = async () => {
    /** @type {{path: string} | null} */
    const reply = await save({ op }, errors, 'Made your calendar address.');
    if (!reply) return;
    const value = new URL(`.${reply.path}`, location.href).href;
    const box = h('input', { readonly: true, value });
    fill(
      made,
      field('Your address', box),
      h(
        'p',
        { class: 'muted' },
        'Copy it now: it is shown only once. Anyone who has it can read your bookings.',
      ),
    );
    box.select();
  };
  const revoke = async () => {
    if (await save({ op, revoke: true }, errors, 'Your calendar address no longer works.'))
      fill(made);
  };
  const exists = async () => {
    const reply = await ask({ op, dry_run: true }, { signal });
    return /** @type {{revoked: string[]}} */ (reply).revoked.length > 0;
  };
  keepFilled(state, signal, exists, (has) =>
    h(
      'div',
      { class: 'row' },
      carefulButton(has ? 'Replace the address' : 'Make an address', make, { 'data-key': 'make' }),
      has && carefulButton('Revoke it', revoke),
    ),
  );
  return h(
    'section',
    { class: 'card stack', 'aria-label': 'Calendar' },
    h('h2', {}, 'Calendar'),
    h(
      'p',
      { class: 'muted' },
      "Your calendar program can follow your projects' bookings at a secret address.",
    ),
    made,
    errors,
    state,
  );
}

/** @type {Page} */
export function noticesPage(main, { me, signal }) {
  const list = h('div', { class: 'card flush' });
  const read = readUpTo(me);
  keepFilled(
    list,
    signal,
    () => loadNotices(signal),
    (notices) => {
      if (notices.length === 0)
        return empty(
          'Nothing to tell yet',
          'You will hear here when a booking is about to start or end, or someone changes it.',
        );
      if (notices[0].seq > readUpTo(me)) {
        markRead(me, notices[0]);
        announceChange();
      }
      return noticeList('Notices', notices, read);
    },
  );
  fill(
    main,
    heading('Notices', "What has happened to your projects' promises, or is about to."),
    h(
      'div',
      { class: 'beside' },
      list,
      h('div', { class: 'stack' }, mailCard(me, signal), calendarCard(signal)),
    ),
  );
}
