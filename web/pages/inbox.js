/* The user's notices as a list, and how many of them are unread in this browser. */
import { ask, sharesZone } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { parse, when } from '../lib/time.js';
import { badge } from '../lib/widgets.js';
import { capital, sentence } from '../lib/words.js';

/** @import {Me, Notice} from '../lib/types.js' */

const MOST_NOTICES = 99;
const SERVER_TIME =
  /\b[A-Z][a-z]{2} (\d{4}-\d\d-\d\d) (\d\d:\d\d)(?::\d\d)? (?:[A-Z]{3,5}\b|[+-]\d+)/g;

/** The events by which a project loses what it had, or had asked for. */
export const LOSSES = ['rejected', 'withdrawn', 'reclaimed', 'lapsed', 'preempted'];
const WARNINGS = ['broken', 'overdue', 'reclaiming', 'awaits_approval'];
const GOOD_NEWS = ['approved', 'granted', 'mended'];

/**
 * The latest, newest first.
 * @param {AbortSignal} signal
 * @param {string} [project]
 */
export async function loadNotices(signal, project) {
  /** @type {{notices: Notice[]}} */
  const { notices } = await ask({ op: 'notices', project, last: MOST_NOTICES }, { signal });
  return notices.reverse();
}

/** @param {Me} me */
const readKey = ({ user }) => `earmark.read.${user}`;

/** @param {Me} me The `seq` of the last notice that they have seen. */
export const readUpTo = (me) => Number(localStorage.getItem(readKey(me)));

/** @type {(me: Me, notice: Notice) => void} It, and all before it. */
export const markRead = (me, { seq }) => localStorage.setItem(readKey(me), String(seq));

/** @param {string} message Its times are spelt as on the rest of the page. */
const withOwnTimes = (message) =>
  sharesZone()
    ? message.replace(SERVER_TIME, (_, date, time) => when(parse(`${date}T${time}`)))
    : message;

/** @param {string} event */
function eventBadge(event) {
  const text = event === 'broken' ? 'In conflict' : capital(event.replace('_', ' '));
  if (LOSSES.includes(event)) return badge(text, 'bad');
  return badge(text, WARNINGS.includes(event) ? 'warn' : GOOD_NEWS.includes(event) ? 'good' : '');
}

/**
 * @param {string} label
 * @param {Notice[]} notices
 * @param {number} [read] Those after this `seq` are marked as new.
 */
export const noticeList = (label, notices, read = Infinity) =>
  h(
    'ul',
    { class: 'inbox', 'aria-label': label },
    notices.map(({ seq, time, event, message }) =>
      h(
        'li',
        { class: seq > read && 'unread' },
        h('div', {}, seq > read && h('span', { class: 'unseen' }, 'New: '), eventBadge(event)),
        h('p', {}, sentence(withOwnTimes(message))),
        h('p', { class: 'muted' }, when(parse(time))),
      ),
    ),
  );
