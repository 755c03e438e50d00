/* The portal with other programs: nginx, a follower, and Debian's Firefox. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';

import { firefox } from '@playwright/test';

import {
  NOW,
  TestSite,
  button,
  control,
  expect,
  press,
  test,
  verdict,
  withServer,
} from './fixtures.js';
import { ROOT, programPath } from './site.js';

/** Stands for a sign-on service, which signs everybody in as dee, of the group gpu-users. */
function signOn(request, response) {
  if (request.url.startsWith('/oauth2/start')) {
    const back = request.headers['x-auth-request-redirect'];
    response.writeHead(302, { 'Set-Cookie': 'session=dee; Path=/', Location: back });
  } else if (request.headers.cookie?.includes('session=dee')) {
    response.writeHead(202, {
      'X-Auth-Request-User': 'dee',
      'X-Auth-Request-Groups': 'staff,gpu-users',
    });
  } else response.writeHead(401);
  response.end();
}

/** Runs `use` with the address of an nginx that has the example, but for where things listen. */
async function withNginx({ folder }, socket, signOnUrl, use) {
  let url;
  await withServer(
    () => {},
    (free) => (url = free),
  );
  const example = readFileSync(join(ROOT, 'examples/nginx.conf'), 'utf8')
    .replaceAll('/run/earmark/http.sock', socket)
    .replaceAll('http://127.0.0.1:4180', signOnUrl);
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${name};`,
  );
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; master_process off; pid nginx.pid; events {}
     http { access_log off; ${folders.join(' ')} server { listen ${new URL(url).host}; ${example} } }`,
  );
  const nginx = spawn(programPath('nginx'), ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']);
  const exit = once(nginx, 'exit');
  try {
    await expect(() => fetch(url)).toPass();
    await use(url);
  } finally {
    nginx.kill();
    await exit;
  }
}

test('the example for nginx signs on under a path, with groups', async ({ page, site }) => {
  const socket = join(site.folder, 'http.sock');
  site.ok('project.set', { project: 'shared', groups: ['gpu-users'] });
  await site.serve(
    '--listen',
    `unix:${socket}`,
    '--proxy',
    `unix:${userInfo().username}`,
    '--proxy-groups-header',
    'X-Remote-Groups',
  );
  await withServer(signOn, (signOnUrl) =>
    withNginx(site, socket, signOnUrl, async (url) => {
      const whoami = (headers) => fetch(`${url}/earmark/v1/whoami`, { headers });
      const claimed = { 'X-Remote-User': 'ann', 'X-Remote-Groups': 'wheel' };
      expect((await whoami(claimed)).status).toBe(401);
      expect(await (await whoami({ ...claimed, Cookie: 'session=dee' })).json()).toMatchObject({
        user: 'dee',
        projects: ['shared'],
      });

      await page.goto(`${url}/earmark/#/pool/p`);
      await press(page, 'Book lease');
      await expect(verdict(page)).toContainText('Booked shared/');
      await expect(button(page, 'Sign out')).toHaveCount(0);
      await page.getByRole('link', { name: 'Notices' }).click();
      await press(page, 'Make an address');
      const address = await control(page, 'Your address').inputValue();
      expect(await (await fetch(address)).text()).toContain('BEGIN:VCALENDAR');

      await page.context().clearCookies();
      // The feed may find that out first, and take the links away.
      await page.goto(`${url}/earmark/#/mine`);
      await expect(page.getByRole('alert')).toContainText('Reload the page to sign in again');
    }),
  );
  expect(site.ok('list', { project: 'shared' }).promises).toMatchObject([{ user: 'dee' }]);
});

test('a followed pool shows its jobs, and what is reserved there comes to be enforced', async ({
  page,
}) => {
  // A scheduler runs on the real clock.
  const site = new TestSite();
  site.tokens = { ann: site.ok('token.add', { user: 'ann' }).token };
  site.ok('project.set', { project: 'lab', members: ['ann'] });
  try {
    const file = join(site.folder, 'reservations.json');
    const follow = () =>
      execFileSync(
        site.program,
        [...site.words, 'follow', 'exec', join(ROOT, 'tests/portal/scheduler.js'), '--once'],
        {
          env: { ...site.env, RESERVATIONS: file },
          stdio: 'pipe',
        },
      );
    follow();
    const { pool } = site.ok('pool.list').pools.find(({ cluster }) => cluster === 'bed');
    await site.visit(page, 'ann', `#/pool/${pool}?by=table&name=demo&count=2`);
    await expect(control(page, 'In the way')).toContainText('exp7');
    await page.getByRole('radio', { name: 'Lease' }).check();
    await expect(verdict(page)).toContainText('Its leases are the jobs that the scheduler runs');
    await page.getByRole('radio', { name: 'Reserve' }).check();
    await press(page, 'Make it 1 node');
    await press(page, 'Book reservation');
    await press(page, 'lab/demo');
    await expect(page.getByRole('dialog')).toContainText(/Enforced(No|Unknown)/);
    follow();
    follow();
    const [held] = Object.values(JSON.parse(readFileSync(file, 'utf8')));
    expect(held.cores).toEqual({ pc2: 4 });
    await expect(page.getByRole('dialog')).toContainText(`EnforcedYesTo userun --in ${held.name}`);
  } finally {
    await site.remove();
  }
});

test('Firefox draws the charts, books GPUs, releases them, and shows every page', async ({
  site,
}) => {
  site.addExamples();
  const { token } = site.ok('token.add', { user: 'ada', admin: true });
  await site.serve();
  const browser = await firefox.launch({
    channel: 'moz-firefox',
    executablePath: programPath('firefox-esr'),
    args: [],
    env: site.env,
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 1000 } });
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    await page.addInitScript((now) => (Date.now = () => now), Date.parse(NOW));
    await page.goto(`${site.url}/#token=${token}`);
    await page.getByRole('link', { name: 'blackwell' }).click();
    await expect(page.locator('.gantt')).toHaveAttribute('data-drawn');
    await control(page, 'How many').fill('16');
    await press(page, 'Make it 8 GPUs');
    await expect(page.locator('.usage')).toHaveAttribute('data-drawn', 'good');
    await press(page, 'Book lease');
    await page.getByRole('link', { name: 'See it in Mine' }).click();
    await press(page, 'Release genomics/protein-lm');
    await expect(page.getByRole('dialog')).toContainText('That frees 4 GPUs');
    await press(page, 'Release');
    await expect(page.locator('.toasts')).toHaveText('Released genomics/protein-lm.');
    const pages = {
      Find: 'Soonest start',
      Notices: 'Awaits approval',
      Usage: 'each day',
      Admin: '14 nodes short',
    };
    for (const [name, text] of Object.entries(pages)) {
      await page.getByRole('navigation').getByRole('link', { name }).click();
      await expect(page.getByRole('main')).toContainText(text);
    }
    expect(faults).toEqual([]);
  } finally {
    await browser.close();
  }
  expect(site.ok('list', { pool: 'blackwell', project: 'genomics' }).promises).toMatchObject([
    { gpus: 8 },
  ]);
});
