/* What surrounds every page once someone is signed in, and the choice of page by the address. */
import { repaintAll } from '../chart/surface.js';
import { ask, savedToken, whoAmI, zone } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { announceChange, follow, onChange } from '../lib/live.js';
import { currentRoute } from '../lib/route.js';
import { badge, button, empty, heading, iconButton, toasts } from '../lib/widgets.js';
import { adminPage } from './admin.js';
import { findPage } from './find.js';
import { loadNotices, readUpTo } from './inbox.js';
import { minePage } from './mine.js';
import { noticesPage } from './notices.js';
import { overviewPage } from './overview.js';
import { pastPage } from './past.js';
import { poolPage } from './pool.js';

/** @import {Route} from '../lib/route.js' */
/** @import {Booking, Me} from '../lib/types.js' */

/** @typedef {{me: Me, route: Route, signal: AbortSignal}} Visit The signal fires on leaving. */
/** @typedef {(main: HTMLElement, visit: Visit) => void} Page */

const THEME = 'earmark.theme';

/** @type {Map<string, {page: Page, tab: string}>} */
const PAGES = new Map([
  ['', { page: overviewPage, tab: 'Pools' }],
  ['pool', { page: poolPage, tab: 'Pools' }],
  ['find', { page: findPage, tab: 'Find' }],
  ['mine', { page: minePage, tab: 'Mine' }],
  ['notices', { page: noticesPage, tab: 'Notices' }],
  ['usage', { page: pastPage, tab: 'Usage' }],
  ['admin', { page: adminPage, tab: 'Admin' }],
]);

/** @type {Page} */
const missingPage = (main) =>
  fill(
    main,
    heading('No such page', ''),
    empty('There is nothing at this address', h('a', { href: '#/' }, 'See the pools')),
  );

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? '';
  repaintAll();
}

/** Switching back to what the system prefers follows the system again. */
function switchTheme() {
  const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (localStorage.getItem(THEME) ?? preferred) === 'dark' ? 'light' : 'dark';
  if (next === preferred) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

/**
 * A number beside a tab's name, unless it is 0.
 * @param {string} what For a screen reader.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown[]>} load
 */
function tabCount(what, signal, load) {
  const count = h('span');
  onChange(signal, async () => {
    const { length } = await load();
    fill(
      count,
      length > 0 &&
        h('span', { class: 'count' }, String(length), h('span', { class: 'unseen' }, ` ${what}`)),
    );
  })();
  return count;
}

/**
 * @param {Me} me
 * @param {number} seq The feed's position, from before anything was loaded.
 * @param {AbortSignal} signal Fires on signing out.
 * @param {() => void} signOut
 */
export function showShell(me, seq, signal, signOut) {
  const main = h('main', { tabindex: -1 });
  const offline = h('div', { class: 'offline', role: 'status' });
  const unread = async () => (await loadNotices(signal)).filter(({ seq }) => seq > readUpTo(me));
  const pending = async () =>
    /** @type {{promises: Booking[]}} */ (await ask({ op: 'list', state: 'pending' }, { signal }))
      .promises;
  const tabs = [
    h('a', { href: '#/' }, 'Pools'),
    h('a', { href: '#/find' }, 'Find'),
    h('a', { href: '#/mine' }, 'Mine'),
    h('a', { href: '#/notices' }, 'Notices', tabCount('unread', signal, unread)),
    h('a', { href: '#/usage' }, 'Usage'),
    ...(me.admin
      ? [h('a', { href: '#/admin' }, 'Admin', tabCount('awaiting approval', signal, pending))]
      : []),
  ];
  toasts.replaceChildren();
  const zoneName = zone.replaceAll('_', ' ');
  fill(
    document.body,
    h(
      'header',
      {},
      button('Skip to the content', () => main.focus(), { class: 'skip' }),
      h(
        'a',
        { class: 'brand', href: '#/' },
        h('img', { src: 'icon.svg', alt: '', width: 26, height: 26 }),
        'earmark',
      ),
      h('nav', { 'aria-label': 'Pages' }, tabs),
      h('span', { class: 'zone muted' }, `Times in ${zoneName}`),
      h(
        'div',
        { class: 'account' },
        h('span', { class: 'user' }, me.user),
        me.admin && badge('admin'),
        iconButton('theme', 'Switch between light and dark', switchTheme),
        savedToken() && button('Sign out', signOut),
      ),
    ),
    offline,
    main,
    toasts,
  );

  onChange(signal, async () => {
    const latest = await whoAmI(signal);
    if (JSON.stringify(latest) === JSON.stringify(me)) return;
    Object.assign(me, latest);
    announceChange();
  });

  let visit = new AbortController();
  const navigate = () => {
    const route = currentRoute();
    const { page = missingPage, tab = '' } = PAGES.get(route.page) ?? {};
    visit.abort();
    visit = new AbortController();
    for (const link of tabs)
      link.setAttribute('aria-current', link.firstChild?.textContent === tab ? 'page' : 'false');
    page(main, { me, route, signal: visit.signal });
  };
  window.addEventListener(
    'hashchange',
    () => {
      navigate();
      main.focus({ preventScroll: true });
      window.scrollTo(0, 0);
    },
    { signal },
  );
  signal.addEventListener('abort', () => visit.abort());
  navigate();
  follow(seq, signal, (connected) => {
    fill(
      offline,
      !connected && [
        "The server can't be reached, so this page may be out of date. Trying again… ",
        button('Reload', () => location.reload()),
      ],
    );
  });
}
