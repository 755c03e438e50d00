/* The view, kept in the address after "#", which the server never sees: #/pool/NAME?from=... */

/** @typedef {{page: string, name: string, query: URLSearchParams}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.replace(/^#\/?/, '').split('?');
  const [page, name = ''] = path.split('/');
  return {
    page,
    // Unlike decodeURIComponent, this takes a stray "%" as it stands.
    name:
      new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get('name') ?? '',
    query: new URLSearchParams(query.join('?')),
  };
}

/** @param {URLSearchParams} query */
const queryText = (query) => String(query).replaceAll('%3A', ':').replace(/^./, '?$&');

/**
 * @param {string} pool
 * @param {Record<string, string>} [query]
 */
export const poolLink = (pool, query = {}) =>
  `#/pool/${encodeURIComponent(pool)}${queryText(new URLSearchParams(query))}`;

/** @param {string} project */
export const mineLink = (project) => `#/mine${queryText(new URLSearchParams({ project }))}`;

/**
 * Notes part of the view in the address, without adding to the history. An empty value is removed.
 * @param {Record<string, string>} values
 */
export function remember(values) {
  const { query } = currentRoute();
  for (const [name, value] of Object.entries(values)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, '', (location.hash.split('?')[0] || '#/') + queryText(query));
}
