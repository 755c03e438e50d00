/* Requests to the server's public API, and the token that signs them. There is no cookie, so
 * another site's page has nothing to ride on. */

/** @import {Failure, Me, Request, Roster} from './types.js' */

const TOKEN = 'earmark.token';

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The server may lack an old name that a browser still uses. Only a series can't do without it. */
let zoneIsKnown = true;

/** Whether the times in the server's messages are in the browser's zone. */
export const sharesZone = () => zoneIsKnown;

/** Fires "expired" when the server no longer knows who is asking. Its detail is true for a write. */
export const credentials = new EventTarget();

export const savedToken = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/**
 * @param {string} token
 * @param {boolean} lasting Whether it outlives the tab.
 */
export function saveToken(token, lasting) {
  forgetToken();
  (lasting ? localStorage : sessionStorage).setItem(TOKEN, token);
}

/** A reply that is not a yes, or the lack of any, for which `status` is 0. */
export class ApiError extends Error {
  /**
   * @param {Failure} failure
   * @param {number} status
   */
  constructor(failure, status) {
    super(failure.message);
    this.failure = failure;
    this.status = status;
  }
}

/**
 * @param {string} message
 * @param {number} status
 */
const unavailable = (message, status) =>
  new ApiError({ ok: false, error: 'unavailable', message }, status);

/**
 * Resolves to a yes, and throws an ApiError for anything else.
 * @template Reply
 * @param {Request} request
 * @param {{signal?: AbortSignal, token?: string}} [options] A token to try in place of the saved one.
 * @returns {Promise<Reply>}
 */
export async function ask({ op, ...fields }, { signal, token } = {}) {
  const tz = zoneIsKnown ? zone : undefined;
  const bearer = token ?? savedToken();
  const response = await fetch(`v1/${op}`, {
    method: 'POST',
    headers: {
      'Content-Type': 'application/json',
      ...(bearer ? { Authorization: `Bearer ${bearer}` } : {}),
    },
    body: JSON.stringify({ tz, ...fields }),
    signal,
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  signal?.throwIfAborted();
  if (!response) throw unavailable("the server can't be reached", 0);
  if (response.status === 401 && !token)
    credentials.dispatchEvent(new CustomEvent('expired', { detail: 'key' in fields }));
  if (reply?.ok) return reply;
  if (tz && !fields.tz && reply?.message?.startsWith('tz:')) {
    zoneIsKnown = false;
    return ask({ op, ...fields }, { signal, token });
  }
  throw reply?.error
    ? new ApiError(reply, response.status)
    : unavailable(`the server answered with status ${response.status}`, response.status);
}

/**
 * The replies that the requests would get, each seeing the ones before. Nothing is stored.
 * @template {unknown[]} Replies
 * @param {Request[]} requests
 * @param {{signal?: AbortSignal, force?: boolean}} [options]
 * @returns {Promise<Replies>}
 */
export async function suppose(requests, { signal, force } = {}) {
  /** @type {{replies: Replies}} */
  const { replies } = await ask({ op: 'atomic', requests, dry_run: true, force }, { signal });
  return replies;
}

/**
 * What went wrong, from a `catch`. Anything but an ApiError or a cancellation is a bug, and is
 * reported as one too.
 * @param {unknown} error
 * @returns {Failure}
 */
export function failureOf(error) {
  if (error instanceof ApiError) return error.failure;
  if (!(error instanceof DOMException && error.name === 'AbortError')) reportError(error);
  return { ok: false, error: 'unavailable', message: String(error) };
}

/** @param {Failure} failure Whether the request went past its budget, so that a smaller may not. */
export const isTooLarge = ({ error, message }) =>
  error === 'invalid' && /^this \S+ is too large/.test(message);

/** @param {unknown} error For a `catch`: not being signed in gives null, and the rest is thrown on. */
export function nobody(error) {
  if (error instanceof ApiError && error.status === 401) return null;
  throw error;
}

/** For a request's `key`. Unlike randomUUID, this works without TLS. */
export const newKey = () => `portal-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;

/**
 * A function that sends a write. Its key lasts until an answer comes, so that sending it again after
 * a lost one, or after a yes, gets the first reply and does nothing more.
 */
export function writer() {
  let key = newKey();
  /** @type {<Reply>(request: Request) => Promise<Reply>} */
  return async (request) => {
    try {
      return await ask({ ...request, key });
    } catch (error) {
      if (error instanceof ApiError && error.failure.error !== 'unavailable') key = newKey();
      throw error;
    }
  };
}

/** @param {unknown} error For a `catch`: any answer but a yes gives null. */
export function nothing(error) {
  if (error instanceof ApiError) return null;
  throw error;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Me>}
 */
export async function whoAmI(signal) {
  /** @type {[Me, {projects: Roster[]}]} */
  const [{ user, admin, projects }, { projects: rosters }] = await Promise.all([
    ask({ op: 'whoami' }, { signal }),
    ask({ op: 'project.list' }, { signal }),
  ]);
  return { user, admin, projects, rosters };
}

/** @param {Me} me Those that they may act for: all, for an admin. */
export const projectsOf = (me) =>
  me.admin ? me.rosters.map(({ project }) => project) : me.projects;

/** @type {(me: Me, project: string) => Roster | undefined} */
export const rosterOf = (me, project) => me.rosters.find((one) => one.project === project);
