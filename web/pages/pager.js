/* Which part of a large Gantt chart is asked for: a page of its rows, of all nodes or of some. */
import { h } from '../lib/dom.js';
import { parse, when } from '../lib/time.js';
import { button, form } from '../lib/widgets.js';
import { counted } from '../lib/words.js';

/** @import {Gantt, Pool} from '../lib/types.js' */

/** As many as load in about a second. Among nodes, several share one promise's description. */
const MOST_BARS = { node: 50_000, promise: 15_000 };

/** @param {Gantt} gantt One page of several. */
function pageText({ by, hosts, promises }) {
  if (by === 'node') return `These are the nodes ${hosts}.`;
  const first = promises[0] && `, the first from ${when(parse(promises[0].start))}`;
  return `These are ${counted(promises.length, 'promises')}${first ?? ''}.`;
}

/**
 * @param {Pool} pool
 * @param {string} on The hostlist to keep to at first, if any.
 * @param {() => void} turned Called when the user wants another part.
 */
export function pager(pool, on, turned) {
  /** @type {string[]} Of each page after the first, up to this one. */
  let cursors = [];
  let following = '';

  /** @param {string[]} wanted */
  const turn = (wanted) => {
    cursors = wanted;
    following = '';
    turned();
  };
  const previous = button('Previous rows', () => turn(cursors.slice(0, -1)));
  const next = button('Next rows', () => following && turn([...cursors, following]));
  const turners = h('div', { class: 'group', hidden: true }, previous, next);
  const status = h('p', { class: 'muted', role: 'status' });
  const nodes = h('input', {
    value: on,
    placeholder: 'Only these nodes',
    'aria-label': 'Only these nodes',
    autocomplete: 'off',
    spellcheck: 'false',
  });
  const narrow = () => {
    on = nodes.value.trim();
    turn([]);
  };
  const filter = form({ hidden: !on }, narrow, nodes, h('button', {}, 'Show'));

  return {
    element: h('div', { class: 'pager' }, status, pool.hosts && filter, turners),
    on: () => on,
    /** The fields of the `gantt` request. */
    fields: () => ({
      limit: MOST_BARS[pool.hosts ? 'node' : 'promise'],
      on: on || undefined,
      cursor: cursors.at(-1),
    }),
    /** A page of nodes holds at any time, but one of promises doesn't. */
    viewMoved() {
      if (!pool.hosts) [cursors, following] = [[], ''];
    },
    /**
     * Returns whether there are other pages.
     * @param {Gantt | null} gantt Null if the server wouldn't give it.
     */
    show(gantt) {
      following = gantt?.next_cursor ?? '';
      previous.disabled = cursors.length === 0;
      next.disabled = !following;
      const paged = !previous.disabled || !next.disabled;
      turners.hidden = !paged;
      filter.hidden = Boolean(gantt) && !paged && !on;
      const text = gantt && paged ? `There is too much for one chart. ${pageText(gantt)}` : '';
      if (status.textContent !== text) status.textContent = text;
      return paged;
    },
  };
}
