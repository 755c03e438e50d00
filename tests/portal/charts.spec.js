import {
  NOW,
  button,
  colourAt,
  control,
  expect,
  expectAccessible,
  pointAt,
  press,
  settled,
  stillPage,
  test,
  verdict,
} from './fixtures.js';

const LEASED = [0x3d, 0x72, 0xb8];
const BORROWED = [0xcf, 0xe2, 0xf8];

/** From now, as the address has them. */
function daysInView(page) {
  const query = new URLSearchParams(page.url().split('?')[1]);
  return ['from', 'to'].map((name) =>
    Math.round((Date.parse(query.get(name)) - Date.parse(NOW)) / 86_400_000),
  );
}

test('the chart stacks what is held, names its holders, and zooms and pans', async ({
  page,
  site,
}) => {
  site.ok('lease', { pool: 'p', project: 'lab', name: 'job', nodes: 2, duration: '3d' });
  site.ok('lease', {
    pool: 'p',
    project: 'lab',
    name: 'blink',
    nodes: 10,
    start: '+10d',
    duration: 60,
  });
  await site.visit(page, 'ann', '#/pool/p');
  await expect(page.locator('.gantt')).toHaveAttribute('data-drawn');
  expect(await colourAt(page, await pointAt(page, 1.3, '.usage', 250))).toEqual(LEASED);
  expect(await colourAt(page, await pointAt(page, 1.3, '.usage', 200))).not.toEqual(LEASED);
  const [x, y] = await pointAt(page, 10);
  expect(await Promise.all([-1, 0, 1].map((by) => colourAt(page, [x + by, y])))).toContainEqual(
    LEASED,
  );

  await page.mouse.move(...(await pointAt(page, 2.5)));
  await expect(page.locator('.tip')).toContainText(
    '2 nodes free2 leased · 6 reservedrival/block 6 nodeslab/job 2 nodes',
  );

  const view = () => daysInView(page);
  await page.mouse.move(...(await pointAt(page, 8)));
  await page.keyboard.down('Control');
  await page.mouse.wheel(0, -500);
  await page.keyboard.up('Control');
  await expect.poll(view).toEqual([4, 11]);
  await page.getByRole('radio', { name: 'Pan' }).check();
  await page.mouse.move(...(await pointAt(page, 10)));
  await page.mouse.down();
  await page.mouse.move(...(await pointAt(page, 4)), { steps: 3 });
  await page.mouse.up();
  await expect.poll(view).toEqual([7, 14]);
  await press(page, 'Later');
  await expect(page.getByText('Nothing is booked in this time')).toBeVisible();
});

test('on a phone, a finger pans the chart and scrolls the page, and two zoom', async ({
  browser,
  site,
}) => {
  const page = await stillPage(browser, {
    viewport: { width: 390, height: 700 },
    hasTouch: true,
    isMobile: true,
  });
  await site.visit(page, 'ann', '#/pool/p');
  const [, y] = await pointAt(page, 0);
  const screen = await page.context().newCDPSession(page);
  const swipe = async (...fingers) => {
    const touch = (step) =>
      screen.send('Input.dispatchTouchEvent', {
        type: step ? 'touchMove' : 'touchStart',
        touchPoints: fingers.map(([x, across, down]) => ({
          x: x + (across * step) / 5,
          y: y + (down * step) / 5,
        })),
      });
    // A wait between these two could be taken for a long press.
    await Promise.all([touch(0), touch(1)]);
    for (const step of [2, 3, 4, 5]) await touch(step);
    await screen.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  };
  await swipe([300, -127, 0]);
  await expect.poll(() => daysInView(page)).toEqual([7, 21]);
  await swipe([174, -50, 0], [274, 50, 0]);
  await expect.poll(() => daysInView(page).reduce((from, to) => to - from)).toBe(7);
  await swipe([200, 0, -200]);
  await expect.poll(() => page.evaluate(() => scrollY)).toBeGreaterThan(100);
  await page.context().close();
});

test('named nodes have a row each, and a pin on a taken one is refused', async ({ page, site }) => {
  site.batch([
    { op: 'pool.add', pool: 'named', nodes: 'n[1-4]', cores: 8 },
    { op: 'lease', pool: 'named', project: 'rival', name: 'second', on: 'n2', duration: '5d' },
    {
      op: 'lease',
      pool: 'named',
      project: 'lab',
      name: 'part',
      on: 'n3',
      cores: 3,
      duration: '5d',
    },
  ]);
  await site.visit(page, 'ann', '#/pool/named?on=n2');
  await expect(verdict(page)).toContainText('Those nodes are taken');
  await expect(control(page, 'In the way')).toContainText('rival/second');
  await page.mouse.move(...(await pointAt(page, 2, '.gantt', 2.5 * 26)));
  await expect(page.locator('.tip')).toContainText('lab/partLease of 3 cores, with 3 cores here');
  await page.mouse.click(...(await pointAt(page, 2, '.gantt', 1.5 * 26)));
  await expect(page.getByRole('dialog', { name: 'rival/second' })).toContainText('Nodesn2');
  await page.keyboard.press('Escape');
  await page.getByRole('radio', { name: 'Cores' }).check();
  await expect(async () => {
    await page.mouse.move(...(await pointAt(page, 2)));
    await expect(page.locator('.tip')).toContainText('21 cores free', { timeout: 500 });
  }).toPass();
});

test('a loan is drawn on its nodes, unlike a lease, and hides no reservation', async ({
  page,
  site,
}) => {
  for (const [pool, gpus, height] of [
    ['plain', 0, 26],
    ['gpu', 4, 62],
  ]) {
    const held = { pool, project: 'rival', duration: '5d' };
    site.batch([
      { op: 'pool.add', pool, nodes: `${pool}[1-2]`, cores: 8, gpus, lending: true },
      { op: 'reserve', ...held, name: `idle-${pool}`, on: `${pool}2` },
      { op: 'lease', ...held, project: 'lab', name: pool, nodes: 2, preemptible: true },
    ]);
    await site.visit(page, 'ann', `#/pool/${pool}`);
    const at = (row) => pointAt(page, 4, '.gantt', row * height);
    const [x, y] = await at(0.5);
    const stripes = [0, 1, 2, 3].map((by) => colourAt(page, [x, y + by], '.gantt'));
    expect(await Promise.all(stripes)).toContainEqual(BORROWED);
    for (const [row, text] of [
      [0.5, `lab/${pool}Loan of`],
      [1.3, 'rival/idle'],
      [1.7, 'Loan of'],
    ]) {
      await page.mouse.move(...(await at(row)));
      await expect(page.locator('.tip')).toContainText(text);
    }
    await page.mouse.click(...(await at(0.5)));
    await expect(page.getByRole('dialog', { name: `lab/${pool}` })).toContainText('Borrowed');
    await expect(button(page, /^Resize/)).toHaveCount(0);
    await page.keyboard.press('Escape');
  }
});

test('a chart of more than one reply may hold is drawn a page at a time', async ({
  page,
  site,
}) => {
  // No two nodes are alike, and each has 1,700 bars in two weeks and the margin.
  const each = (count, request) => Array.from({ length: count }, (_, index) => request(index + 1));
  const big = { pool: 'big', project: 'lab' };
  site.batch([
    { op: 'pool.add', pool: 'big', nodes: 'n[1-400]' },
    ...each(400, (n) => ({ op: 'lease', ...big, name: `on${n}`, on: `n${n}`, duration: '1h' })),
    ...each(4, (n) => ({
      op: 'reserve',
      ...big,
      on: 'n[1-400]',
      start: `+${60 + 15 * n}m`,
      duration: '10m',
      repeat: 'FREQ=HOURLY;COUNT=420',
    })),
  ]);
  await site.visit(page, 'ann', '#/pool/big');
  const chart = control(page, 'Who holds what');
  await settled(page);
  await expect(chart.getByRole('alert')).toHaveCount(0);
  await expect(page.locator('.gantt')).toHaveAttribute('data-drawn');
  await expect(chart).toContainText('too much for one chart. These are the nodes n[1-30].');
  await expect(button(chart, 'Previous rows')).toBeDisabled();
  await press(page, 'Next rows');
  await expect(chart).toContainText('the nodes n[31-');
  await control(page, 'Gantt chart').press('ArrowDown');
  await expect(page.locator('.tip')).toContainText('lab/on31');
  await expectAccessible(page);

  const nodes = control(page, 'Only these nodes');
  await nodes.fill('n401');
  await nodes.press('Enter');
  await expect(chart.getByRole('alert')).toContainText('n401');
  await expect(page.locator('.gantt')).toBeHidden();
  await nodes.fill('n400');
  await nodes.press('Enter');
  await expect(page.locator('.gantt')).toBeVisible();
  await control(page, 'Gantt chart').press('ArrowDown');
  await expect(page.locator('.tip')).toContainText('lab/on400');
  await expect(button(chart, 'Next rows')).toBeHidden();
  await expect(page).toHaveURL(/only=n400/);
});

test('promises on unnamed nodes have pages too, which start again when the view moves', async ({
  page,
  site,
}) => {
  site.ok('lease', { pool: 'p', project: 'lab', name: 'job', nodes: 2, duration: '9d' });
  await page.route('**/v1/gantt', (route) =>
    route.continue({ postData: { ...route.request().postDataJSON(), limit: 1 } }),
  );
  await site.visit(page, 'ann', '#/pool/p?by=table');
  const rows = control(page, 'Promises in view');
  await expect(rows).toContainText('lab/job');
  await press(page, 'Next rows');
  await expect(rows).toContainText('rival/block');
  await expect(button(page, 'Next rows')).toBeDisabled();
  await press(page, 'Week');
  await expect(rows).toContainText('lab/job');
});

test('a time that is too much to draw says so, and offers a shorter one', async ({
  page,
  site,
}) => {
  await page.route('**/v1/{forecast,gantt}', (route) => {
    const { start, end } = route.request().postDataJSON();
    if (Date.parse(end) - Date.parse(start) < 3 * 86_400_000) return route.continue();
    const message = 'this chart is too large: it takes more than the limit of 2000000 values';
    return route.fulfill({ status: 400, json: { ok: false, error: 'invalid', message } });
  });
  await site.visit(page, 'ann');
  await expect(page.locator('.pool')).toContainText(
    '10 of 10 nodes free nowTwo weeks are too much',
  );
  await page.getByRole('link', { name: 'p', exact: true }).click();
  await expect(page.getByRole('alert')).toContainText(['Too much to draw', 'Too much to draw']);
  await settled(page);
  await expect(page.locator('.usage canvas')).toBeHidden();
  await button(control(page, 'Who holds what'), 'Show a shorter time').click();
  await expect(page.locator('.usage')).toHaveAttribute('data-drawn');
  await expect(page.getByText('Nothing is booked in this time')).toBeVisible();
  await expect(page.getByRole('alert')).toHaveCount(0);
});

test('names stay text', async ({ page, site }) => {
  const name = `<img src=x onerror="alert(1)"> &amp; 100% #?+'é`;
  site.batch([
    { op: 'pool.add', pool: name, nodes: 2 },
    { op: 'project.set', project: name, members: ['ann'] },
    { op: 'lease', pool: name, project: name, name, nodes: 2, duration: '1d' },
  ]);
  await site.visit(page, 'ann');
  await page.getByRole('link', { name }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText(name);
  await control(page, 'Project').selectOption('lab');
  await expect(control(page, 'In the way')).toContainText(`${name}/${name}`);
  await expect(page.locator('main img')).toHaveCount(0);
  await page.getByRole('link', { name: 'Mine' }).click();
  await press(page, `Release ${name}/${name}`);
  await press(page, 'Release');
  await expect(page.locator('.toasts')).toHaveText(`Released ${name}/${name}.`);
  await page.goto(`${site.url}/#/pool/%zz`);
  await expect(page.getByText('There is no pool named %zz')).toBeVisible();
});

test('every page of the example site passes axe, wide and light, and narrow and dark', async ({
  page,
  site,
}) => {
  site.addExamples();
  site.tokens.ada = site.ok('token.add', { user: 'ada', admin: true }).token;
  await site.visit(page, 'ada');
  const pages = {
    '#/': 'd710 is 14 nodes short',
    '#/pool/ampere?count=36&length=3d&by=table': 'In the way',
    '#/mine': 'core-hours left',
    '#/find': 'Soonest start',
    '#/notices': 'Awaits approval',
    '#/usage': 'each day',
    '#/admin': 'Withdraw 1 promise',
  };
  for (const [address, text] of Object.entries(pages)) {
    await page.goto(`${site.url}/${address}`);
    for (const [width, colorScheme] of [
      [1360, 'light'],
      [320, 'dark'],
    ]) {
      await page.setViewportSize({ width, height: 900 });
      await page.emulateMedia({ colorScheme });
      await expect(page.getByRole('main')).toContainText(text);
      await expectAccessible(page);
    }
  }
});
