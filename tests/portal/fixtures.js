/* What every test starts with. Each also fails on a script error, a breach of the content security
 * policy, or a request to another host. */
import { once } from 'node:events';
import { createServer } from 'node:http';

import AxeBuilder from '@axe-core/playwright';
import { test as base, expect } from '@playwright/test';

import { Site } from './site.js';

/** Monday 1 March 2027 at 09:00 in Denver, which is the browser's zone. */
export const NOW = '2027-03-01T16:00:00Z';

/** The server's clock stands still at NOW. So does the page's, however slowly a test runs. */
export async function stillPage(browser, options) {
  const context = await browser.newContext({
    locale: 'en-GB',
    timezoneId: 'America/Denver',
    ...options,
  });
  await context.addInitScript((now) => (Date.now = () => now), Date.parse(NOW));
  return context.newPage();
}

export class TestSite extends Site {
  ok(op, fields) {
    return this.batch([{ op, ...fields }])[0];
  }

  /** Starts serving, and opens a page of the portal as that user. */
  async visit(page, user, address = '#/') {
    if (!this.server) await this.serve();
    await page.goto(`${this.url}/icon.svg`);
    await page.evaluate((token) => localStorage.setItem('earmark.token', token), this.tokens[user]);
    await page.goto(`${this.url}/${address}`);
  }
}

export const test = base.extend({
  // One tab serves all the tests, since a new one costs more than most of them do. Each test's
  // server has a port, and so a storage, of its own.
  tab: [async ({ browser }, use) => use(await stillPage(browser)), { scope: 'worker' }],

  async page({ tab }, use) {
    await tab.setViewportSize({ width: 1360, height: 1000 });
    await tab.emulateMedia({ colorScheme: 'light', reducedMotion: 'reduce' });
    await use(tab);
    await tab.unrouteAll();
    await tab.removeAllListeners();
  },
  // Of 10 nodes, rival/block has 6 from Wednesday to Friday at 09:00. Ann is in the project lab.
  site: [
    async ({ page }, use) => {
      const site = new TestSite({ now: NOW, zone: 'America/Denver' });
      const [ann, root] = site.batch([
        { op: 'token.add', user: 'ann' },
        { op: 'token.add', user: 'root', admin: true },
        { op: 'project.set', project: 'lab', members: ['ann'] },
        { op: 'pool.add', pool: 'p', nodes: 10, cores: 8 },
        {
          op: 'reserve',
          pool: 'p',
          project: 'rival',
          name: 'block',
          nodes: 6,
          start: '+2d',
          duration: '2d',
        },
      ]);
      site.tokens = { ann: ann.token, root: root.token };
      const faults = [];
      page.on('pageerror', (error) => faults.push(error.stack));
      page.on('console', (message) => {
        if (/Content.Security.Policy|Trusted/i.test(message.text())) faults.push(message.text());
      });
      page.on('request', (request) => {
        if (!request.url().startsWith('http://127.0.0.1:')) faults.push(request.url());
      });
      await use(site);
      await page.evaluate(() => location.protocol === 'http:' && localStorage.clear());
      await page.goto('about:blank');
      await site.remove();
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

export const button = (scope, name) =>
  scope.getByRole('button', { name, exact: typeof name === 'string' });
export const control = (scope, label) => scope.getByLabel(label, { exact: true });
export const verdict = (scope) => scope.locator('.verdict');

export const settled = (page) => expect(page.locator('.loading, [aria-busy]')).toHaveCount(0);

/** An answer that arrives in the midst of a click could move the button from under it. */
export async function press(page, name) {
  await expect(button(page, name)).toBeVisible();
  await settled(page);
  await button(page, name).click();
}

/** Where on the screen a time is, on a chart that shows the two weeks from NOW. */
export async function pointAt(page, days, chart = '.usage', top = 120) {
  await expect(page.locator(chart)).toHaveAttribute('data-drawn');
  await settled(page);
  const box = await page.locator(chart).boundingBox();
  const [left, right] = [132, 14];
  return [box.x + left + ((box.width - left - right) * days) / 14, box.y + top];
}

/** The colour of a chart there, as [red, green, blue]. */
export const colourAt = (page, [x, y], chart = '.usage') =>
  page.locator(`${chart} canvas`).evaluate(
    (canvas, [x, y]) => {
      const { left, top } = canvas.getBoundingClientRect();
      return [
        ...canvas
          .getContext('2d')
          .getImageData(x - left, y - top, 1, 1)
          .data.slice(0, 3),
      ];
    },
    [x, y],
  );

/** Axe finds nothing at all, and nothing is wider than the window. */
export async function expectAccessible(page) {
  await settled(page);
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ['violations'] })
    .analyze();
  expect(
    violations.map(({ id, nodes }) => [id, nodes.map((node) => node.html + node.failureSummary)]),
  ).toEqual([]);
  expect(
    await page.evaluate(() => document.documentElement.scrollWidth - innerWidth),
  ).toBeLessThanOrEqual(0);
}

/** Runs `use` with the address of a throwaway server on loopback. */
export async function withServer(handler, use) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    await use(`http://127.0.0.1:${server.address().port}`);
  } finally {
    server.closeAllConnections();
    server.close();
  }
}

/** The page hears of no change, as if the feed were slow. Call it before the visit. */
export const withoutFeed = (page) =>
  page.route('**/v1/feed', (route) => route.request().postDataJSON().wait || route.continue());

/** Holds back the writes of an operation, until the result is called. */
export async function holdBack(page, op) {
  let letGo;
  const wait = new Promise((resolve) => (letGo = resolve));
  await page.route(`**/v1/${op}`, async (route) => {
    if (route.request().postDataJSON().key) await wait;
    await route.continue();
  });
  return letGo;
}

/** The fields of a promise of the project lab in the pool p. */
export const lab = (name, fields) => ({
  pool: 'p',
  project: 'lab',
  name,
  nodes: 1,
  duration: '1d',
  ...fields,
});

export { expect };
