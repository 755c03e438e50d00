/* For admins: approvals, conflicts, and the way to an outage's what-if. */
import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import { poolLink } from '../lib/route.js';
import { empty, field, form, heading, section } from '../lib/widgets.js';
import { approvals } from './approvals.js';
import { conflictCards } from './conflicts.js';

/** @import {Pool} from '../lib/types.js' */
/** @import {Page} from './shell.js' */

/** @param {AbortSignal} signal */
function outages(signal) {
  const card = h('div', { class: 'card' });
  const load = async () => {
    /** @type {{pools: Pool[]}} */
    const { pools } = await ask({ op: 'pool.list' }, { signal });
    return pools.map(({ pool }) => pool);
  };
  keepFilled(card, signal, load, (names) => {
    if (names.length === 0) return empty('There are no pools yet');
    const pool = h(
      'select',
      { 'data-key': 'pool' },
      names.map((value) => h('option', { value }, value)),
    );
    return form(
      { class: 'row what-if' },
      () => (location.hash = poolLink(pool.value, { kind: 'outage' })),
      field('Pool', pool),
      h('button', { type: 'submit' }, 'Try an outage'),
    );
  });
  return card;
}

/** @type {Page} */
export function adminPage(main, { me, signal }) {
  if (!me.admin) {
    fill(
      main,
      heading('Admin', ''),
      empty('This page is for admins', h('a', { href: '#/' }, 'See the pools')),
    );
    return;
  }
  fill(
    main,
    heading('Admin', 'What needs a decision.'),
    h(
      'div',
      { class: 'stack wide' },
      section('Approvals', 'A request holds nothing until it is approved.', approvals(signal)),
      section(
        'Conflicts',
        "Where promises can't all be kept. Nothing is withdrawn until you say so.",
        conflictCards(signal),
      ),
      section(
        'What if',
        'See on the chart what an outage would break, before you record it.',
        outages(signal),
      ),
    ),
  );
}
