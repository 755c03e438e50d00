import { request as forward } from 'node:http';

import {
  button,
  control,
  expect,
  expectAccessible,
  press,
  test,
  lab,
  withServer,
  withoutFeed,
} from './fixtures.js';

const title = (page) => page.getByRole('heading', { level: 1 });

test('a token signs in to the view that was asked for, and out again', async ({ page, site }) => {
  await site.serve();
  await page.goto(`${site.url}/#/pool/p`);
  for (const wrong of ['nonsense', 'ünï code']) {
    await control(page, 'Token').fill(wrong);
    await page.keyboard.press('Enter');
    await expect(page.getByRole('alert')).toContainText("wasn't accepted");
  }
  await expectAccessible(page);
  await control(page, 'Token').fill(` ${site.tokens.ann} `);
  await page.keyboard.press('Enter');
  await expect(title(page)).toHaveText('p');
  await expect(page.getByRole('banner')).toContainText('Times in America/Denver');
  await expect(page.getByRole('link', { name: 'Admin' })).toHaveCount(0);
  await press(page, 'Sign out');
  await expect(title(page)).toHaveText('Sign in to earmark');
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(
    site.tokens.ann,
  );
});

test('a link signs in, replaces nobody unasked, and ends with its token', async ({
  page,
  site,
}) => {
  await site.serve();
  await page.goto(`${site.url}/#token=${site.tokens.ann}`);
  await expect(page.locator('.user')).toHaveText('ann');
  expect(page.url()).toBe(`${site.url}/#/`);
  expect(site.log()).not.toContain(site.tokens.ann);

  await page.goto(`${site.url}/#token=${site.tokens.root}`);
  await press(page, 'Stay as ann');
  await expect(page.locator('.user')).toHaveText('ann');
  site.ok('token.revoke', { user: 'ann' });
  await page.evaluate(() => (location.hash = '#/mine'));
  await expect(page.getByRole('alert')).toContainText('signed out');
});

test('a dead link and a revoked token say so, and no toast outlives its user', async ({
  page,
  site,
}) => {
  site.batch(['a', 'b'].map((name) => ({ op: 'lease', ...lab(name) })));
  await withoutFeed(page);
  await site.visit(page, 'ann', '#token=emk_spent');
  await expect(page.getByRole('alert')).toHaveText('That sign-in link no longer works.');
  await press(page, 'Go on as ann');
  await page.getByRole('link', { name: 'Mine' }).click();
  await press(page, 'Release lab/a');
  await press(page, 'Release');
  await expect(page.locator('.toasts')).toHaveText('Released lab/a.');

  await press(page, 'Release lab/b');
  await expect(page.getByRole('dialog')).toContainText('That frees 1 node');
  site.ok('token.revoke', { user: 'ann' });
  await press(page, 'Release');
  await expect(page.getByRole('alert')).toContainText(
    'has expired, or was revoked. What you just asked for was not done.',
  );
  await control(page, 'Token').fill(site.tokens.root);
  await page.keyboard.press('Enter');
  await expect(page.locator('.user')).toHaveText('root');
  expect(await page.locator('.toasts').textContent()).toBe('');
  expect(site.ok('show', { id: 'lab/b' }).state).toBe('active');
});

test('a proxy signs in under a path of its own, and no other site can act', async ({
  page,
  site,
}) => {
  await site.serve('--proxy', '127.0.0.1', '--proxy-header', 'X-User');
  const proxy = (request, response) => {
    const headers = { ...request.headers, host: new URL(site.url).host, 'x-user': 'ann' };
    const onward = forward(
      site.url + request.url.replace('/earmark', ''),
      { method: request.method, headers },
      (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward).on('error', () => response.destroy());
  };
  await withServer(proxy, async (front) => {
    await page.goto(`${front}/earmark/#/pool/p`);
    await press(page, 'Book lease');
    await expect(page.getByText('Booked lab/')).toBeVisible();
    await expect(button(page, 'Sign out')).toHaveCount(0);

    const other = await page.context().newPage();
    await withServer(
      (_, response) => response.end('Another site'),
      async (elsewhere) => {
        await other.goto(elsewhere);
        await other.evaluate(async (url) => {
          const body = JSON.stringify({ pool: 'p', project: 'lab', nodes: 1, duration: '1h' });
          await fetch(url, { method: 'POST', body, mode: 'no-cors' }).catch(() => {});
          await fetch(url, {
            method: 'POST',
            body,
            headers: { 'Content-Type': 'application/json' },
          }).catch(() => {});
        }, `${front}/earmark/v1/lease`);
        await other.close();
      },
    );
  });
  expect(site.ok('list', { project: 'lab' }).promises).toHaveLength(1);
});

test('the page tells when the server is away, and catches up after', async ({ page, site }) => {
  await site.visit(page, 'ann');
  await expect(page.getByText('10 of 10 nodes free now')).toBeVisible();
  await site.stop();
  await expect(page.getByText('may be out of date')).toBeVisible();
  await page.getByRole('link', { name: 'Mine' }).click();
  await expect(button(page, 'Try again')).toBeVisible();
  site.ok('lease', { pool: 'p', project: 'lab', name: 'meanwhile', nodes: 1, duration: '1h' });
  await site.serve();
  await expect(button(page, 'lab/meanwhile')).toBeVisible();
  await expect(page.getByText('may be out of date')).toBeHidden();
});
