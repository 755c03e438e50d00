/* One pool: its schedule, and the booking form beside it. */
import { readDraft, writeDraft } from '../booking/draft.js';
import { bookingForm } from '../booking/form.js';
import { freeNow } from '../chart/model.js';
import { ask, projectsOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { keepFilled } from '../lib/live.js';
import { remember } from '../lib/route.js';
import { badge, empty, heading } from '../lib/widgets.js';
import { counted, number, shapeText, unitText, usualUnit } from '../lib/words.js';
import { schedule } from './schedule.js';

/** @import {Me, Pool} from '../lib/types.js' */
/** @import {Page, Visit} from './shell.js' */

/** Browsers limit how often a page may change its address. */
const LEAST_BETWEEN_ADDRESSES = 350;
const LAST_PROJECT = 'earmark.project';

/**
 * @param {Pool} pool
 * @param {string[]} projects
 * @param {Visit} visit
 */
function workspace(pool, projects, { me, route: { query }, signal }) {
  const draft = readDraft(query, pool);
  const usual =
    projects.find((name) => name === localStorage.getItem(LAST_PROJECT)) ?? me.projects[0] ?? '';
  // A link from someone else may name a project that is not the reader's.
  if (!draft.project || (!me.admin && usual && !projects.includes(draft.project)))
    draft.project = usual;
  if (draft.kind === 'outage' && !me.admin) draft.kind = 'lease';
  if (draft.kind === 'lease' && pool.cluster) draft.kind = 'reservation';

  let timer = 0;
  let address = location.hash;
  const noteInAddress = () => {
    // The address is the next page's a moment before this one is told to leave.
    if (signal.aborted || location.hash !== address) return;
    remember({ ...view.state(), ...writeDraft(draft) });
    address = location.hash;
  };
  const changed = () => {
    timer ||= setTimeout(() => {
      timer = 0;
      noteInAddress();
    }, LEAST_BETWEEN_ADDRESSES);
  };
  const view = schedule(
    { pool, me, query, signal },
    { changed, selected: (span) => form.setTimes(span) },
  );
  const { timeline } = view;
  let edited = !query.has('from');
  const form = bookingForm(
    { pool, me, projects, draft, signal },
    {
      edited() {
        edited = true;
        if (projects.includes(draft.project)) localStorage.setItem(LAST_PROJECT, draft.project);
        changed();
      },
      sent: noteInAddress,
      sketched(sketch, blockers) {
        const first = sketch?.window ?? sketch?.blocks[0];
        if (edited && first) timeline.viewport.reveal(first);
        edited = false;
        timeline.showSketch(sketch, blockers);
      },
    },
  );
  return {
    element: h('div', { class: 'workspace' }, view.upper, form.element, view.lower),
    start: view.start,
  };
}

/**
 * @param {Pool} pool
 * @param {Me} me
 */
function poolHeading(pool, me) {
  const free = freeNow(pool, me);
  const unit = unitText(usualUnit(pool));
  return heading(
    pool.pool,
    [
      `${counted(pool.nodes, 'nodes')}, each ${shapeText(pool)}`,
      pool.headroom > 0 && ` · ${pool.headroom} kept for admins`,
      ' ',
      pool.advisory && badge('Advisory: it grants even what does not fit', 'warn'),
    ],
    h(
      'p',
      { class: 'figure' },
      h('strong', {}, number(Math.abs(free))),
      ` ${Math.abs(free) === 1 ? unit.slice(0, -1) : unit} ${free < 0 ? 'short' : 'free'} now`,
    ),
  );
}

/** @type {Page} */
export function poolPage(main, visit) {
  const { me, route, signal } = visit;
  const top = h('div');
  const body = h('div');
  /** @type {Pool | undefined} What the workspace was made with. */
  let shown;
  const load = async () => {
    /** @type {{pools: Pool[]}} */
    const { pools } = await ask({ op: 'pool.list' }, { signal });
    return { pool: pools.find(({ pool }) => pool === route.name) };
  };
  fill(main, top, body);
  keepFilled(top, signal, load, ({ pool }) => {
    body.hidden = !pool;
    if (!pool) {
      return [
        heading('No such pool', ''),
        empty(`There is no pool named ${route.name}`, h('a', { href: '#/' }, 'See all pools')),
      ];
    }
    if (shown) Object.assign(shown, pool);
    else {
      shown = pool;
      const { element, start } = workspace(pool, projectsOf(me), visit);
      body.append(element);
      start();
    }
    return poolHeading(pool, me);
  });
}
