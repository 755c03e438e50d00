/* The promises, limits and members of the user's projects. */
import {
  actionsOf,
  nameCell,
  showParticulars,
  sizeCell,
  timeCell,
} from '../booking/particulars.js';
import { changeList, isOver, originalOf, stateCell } from '../booking/state.js';
import { ask, failureOf, projectsOf, rosterOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { announceChange, keepFilled, successive } from '../lib/live.js';
import { remember } from '../lib/route.js';
import { DAY, now, parse } from '../lib/time.js';
import { empty, heading, table, trouble } from '../lib/widgets.js';
import { joinAdvice } from '../lib/words.js';
import { LOSSES, loadNotices, noticeList } from './inbox.js';
import { memberList } from './members.js';
import { standingCards, userLimitsCard } from './standing.js';

/** @import {Booking, Conflicts, Failure, Me, Notice, Pool, Standing, UserPolicy} from '../lib/types.js' */
/** @import {Page} from './shell.js' */

/** @typedef {{booking: Booking, original: Booking | null}} Entry `original` is what it would change. */
/** @typedef {{ok: true, policies: Standing[], user_policies: UserPolicy[]}} Report */
/** @typedef {{pools: Pool[], conflicts: Conflicts, me: Me, extent: {rows: number}}} Context */

const LOSSES_SHOWN_FOR = 14 * DAY;

/**
 * @param {string} project
 * @param {boolean} all
 * @param {AbortSignal} signal
 */
async function loadProject(project, all, signal) {
  /** @type {[{promises: Booking[]}, Report | Failure, Notice[]]} */
  const [{ promises }, report, notices] = await Promise.all([
    ask({ op: 'list', project, all }, { signal }),
    ask({ op: 'report', project }, { signal }).catch(failureOf),
    loadNotices(signal, project),
  ]);
  const ordered = [...promises.filter((one) => !isOver(one)), ...promises.filter(isOver).reverse()];
  const entries = await Promise.all(
    ordered.map(async (booking) => ({ booking, original: await originalOf(booking, signal) })),
  );
  const lost = notices.filter(
    ({ event, time }) => LOSSES.includes(event) && parse(time) > now() - LOSSES_SHOWN_FOR,
  );
  return {
    project,
    limits: report.ok
      ? { ok: report.ok, policies: report.policies, users: report.user_policies }
      : report,
    entries,
    lost,
  };
}

/**
 * @param {Entry[]} entries
 * @param {Context} context
 */
const promiseTable = (entries, { pools, conflicts, me, extent }) =>
  table(
    `Promises of ${entries[0].booking.project}`,
    ['Promise', 'Size', 'When', 'State', 'Actions'],
    entries,
    ({ booking, original }) => {
      const pool = pools.find((one) => one.pool === booking.pool);
      const subject = pool && { booking, pool, me };
      const opens = subject && !isOver(booking) && !original;
      return [
        nameCell(booking, opens ? () => showParticulars(subject) : undefined),
        sizeCell(booking),
        original ? changeList(original) : timeCell(booking),
        stateCell(booking, conflicts),
        subject && actionsOf(subject),
      ];
    },
    extent,
  );

/**
 * @param {Awaited<ReturnType<typeof loadProject>>} loaded
 * @param {Context} context
 */
function projectSection({ project, limits, entries, lost }, context) {
  const roster = rosterOf(context.me, project);
  return h(
    'section',
    { class: 'stack', 'aria-label': project },
    h(
      'div',
      { class: 'title' },
      h('h2', { class: 'section' }, project),
      roster && memberList(roster, context.me),
    ),
    limits.ok
      ? [...standingCards(limits.policies), userLimitsCard(limits.users)]
      : trouble({ ...limits, message: `Its limits can't be shown: ${limits.message}` }, () =>
          announceChange(),
        ),
    h(
      'div',
      { class: 'card flush' },
      entries.length > 0
        ? promiseTable(entries, context)
        : empty('Nothing is booked', h('a', { href: '#/find' }, 'Find the soonest room')),
    ),
    lost.length > 0 &&
      h(
        'div',
        { class: 'card flush' },
        h('h3', {}, 'Lost in the last two weeks'),
        noticeList(`Lost by ${project}`, lost),
      ),
  );
}

/** @param {Me} me */
const noProject = (me) =>
  me.admin
    ? empty("You aren't a member of any project", 'As an admin, you can choose any project above.')
    : empty("You aren't a member of any project yet", joinAdvice(me));

/** @type {Page} */
export function minePage(main, { me, route, signal }) {
  const body = h('div', { class: 'stack wide' });
  const picker = h('select', { 'aria-label': 'Project', hidden: true });
  const finished = h('input', { type: 'checkbox', checked: route.query.has('finished') });
  const extent = { rows: 0 };
  const nextView = successive(signal);
  let chosen = route.query.get('project') ?? '';

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @type {[{pools: Pool[]}, Conflicts, ...Awaited<ReturnType<typeof loadProject>>[]]} */
    const [{ pools }, conflicts, ...projects] = await Promise.all([
      ask({ op: 'pool.list' }, { signal }),
      ask({ op: 'conflicts' }, { signal }),
      ...(chosen ? [chosen] : me.projects).map((project) =>
        loadProject(project, finished.checked, signal),
      ),
    ]);
    return { rosters: me.rosters, pools, conflicts, projects };
  }

  /** @param {Awaited<ReturnType<typeof load>>} loaded */
  function render({ pools, conflicts, projects }) {
    const known = projectsOf(me);
    const choices = [...new Set(['', ...known, chosen])];
    if (choices.length !== picker.length) {
      fill(
        picker,
        choices.map((value) =>
          h('option', { value, selected: value === chosen }, value || 'My projects'),
        ),
      );
    }
    picker.hidden = !me.admin && known.length < 2 && !chosen;
    if (projects.length === 0) return noProject(me);
    return projects.map((project) => projectSection(project, { pools, conflicts, me, extent }));
  }

  function show() {
    const view = nextView();
    keepFilled(body, view, () => load(view), render);
  }

  const onchange = () => {
    chosen = picker.value;
    remember({ project: chosen, finished: finished.checked ? 'yes' : '' });
    show();
  };
  fill(
    main,
    heading(
      'Mine',
      "Your projects' promises, and what they have left.",
      h(
        'div',
        { class: 'toolbar', onchange },
        picker,
        h('label', { class: 'check' }, finished, 'Show finished'),
      ),
    ),
    body,
  );
  show();
}
