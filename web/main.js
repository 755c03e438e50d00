/* Finds out who is there, and shows them the portal or the way to sign in. */
import {
  ask,
  credentials,
  failureOf,
  forgetToken,
  nobody,
  saveToken,
  savedToken,
  whoAmI,
} from './lib/api.js';
import { fill, h } from './lib/dom.js';
import { catchUp } from './lib/live.js';
import { button, toasts, trouble } from './lib/widgets.js';
import { applyTheme, showShell } from './pages/shell.js';
import { ownerOf, signInPage } from './pages/signin.js';

/** @import {Me} from './lib/types.js' */

const LINK = '#token=';
const DEAD_LINK = 'That sign-in link no longer works.';

let session = new AbortController();
let signedIn = false;
/** Whether the last user came with a token, and not through a proxy. */
let byToken = false;

function newSession() {
  session.abort();
  signedIn = false;
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  toasts.replaceChildren();
  session = new AbortController();
  return session.signal;
}

/** @param {string} why */
function signOut(why) {
  newSession();
  forgetToken();
  fill(document.body, signInPage(why, start));
  document.querySelector('input')?.focus();
}

/** @param {...HTMLElement} content */
const showGate = (...content) =>
  fill(
    document.body,
    h(
      'main',
      { class: 'gate' },
      h('div', { class: 'card stack' }, h('h1', {}, 'earmark'), content),
    ),
  );

/**
 * Any site can link here with a token of its own, so a link never replaces a user unasked.
 * @param {Me} current
 * @param {Me} linked
 * @returns {Promise<boolean>}
 */
const agreesToSwitch = (current, linked) =>
  new Promise((resolve) =>
    showGate(
      h('p', {}, `This link signs in as ${linked.user}, but you are signed in as ${current.user}.`),
      button(`Stay as ${current.user}`, () => resolve(false), { class: 'primary' }),
      button(`Switch to ${linked.user}`, () => resolve(true)),
    ),
  );

/** @param {Me} current Who is still signed in. */
const tellOfDeadLink = (current) =>
  new Promise((resolve) =>
    showGate(
      h('p', { role: 'alert' }, DEAD_LINK),
      button(`Go on as ${current.user}`, resolve, { class: 'primary' }),
    ),
  );

/** @param {boolean} wrote Whether it was a change that the server turned away. */
const expiryText = (wrote) =>
  (byToken
    ? 'You have been signed out: your token has expired, or was revoked.'
    : 'You have been signed out. Reload the page to sign in again.') +
  (wrote ? ' What you just asked for was not done.' : '');

/** @param {string} token From a sign-in link. Says whether the server accepts it. */
async function followLink(token) {
  /** @type {[Me | null, Me | null]} */
  const [current, linked] = await Promise.all([
    ask({ op: 'whoami' }).catch(nobody),
    ownerOf(token),
  ]);
  if (linked && (!current || (await agreesToSwitch(current, linked)))) saveToken(token, true);
  if (!linked && current) await tellOfDeadLink(current);
  return linked !== null;
}

/** @param {string} [token] From a sign-in link. */
async function start(token) {
  const signal = newSession();
  try {
    const spent = token !== undefined && token !== savedToken() && !(await followLink(token));
    const [me, seq] = await Promise.all([
      whoAmI(signal).catch(nobody),
      catchUp(signal).catch(nobody),
    ]);
    if (signal.aborted) return;
    if (!me || seq === null) {
      const why = savedToken() ? 'Your token no longer works.' : '';
      signOut(spent ? DEAD_LINK : why);
      return;
    }
    showShell(me, seq, signal, () => signOut(''));
    signedIn = true;
    byToken = savedToken() !== null;
    // Another tab has signed out, or in as someone else.
    const known = savedToken();
    window.addEventListener('storage', () => savedToken() === known || start(), { signal });
  } catch (error) {
    const failure = failureOf(error);
    if (!signal.aborted) showGate(trouble(failure, () => start(token)));
  }
}

/** Takes a sign-in link's token out of the address, and so out of the history. */
function takeToken() {
  if (!location.hash.startsWith(LINK)) return undefined;
  const token = location.hash.slice(LINK.length);
  history.replaceState(null, '', '#/');
  return token;
}

window.addEventListener('hashchange', () => {
  const token = takeToken();
  if (token !== undefined) start(token);
});
// The feed may find it out just before a write does, so this outlasts the session.
credentials.addEventListener('expired', (event) => {
  const wrote = event instanceof CustomEvent && event.detail;
  if (signedIn || wrote) signOut(expiryText(wrote));
});
applyTheme();
start(takeToken());
