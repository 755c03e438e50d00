import {
  button,
  colourAt,
  control,
  expect,
  expectAccessible,
  pointAt,
  press,
  test,
  verdict,
} from './fixtures.js';

const booked = (site) => site.ok('list', { project: 'lab' }).promises;

test('a refusal shows what is in the way, and each offer is granted', async ({ page, site }) => {
  await site.visit(page, 'ann', '#/pool/p');
  const offers = {
    'Make it 4 nodes': '4 nodes for 3d',
    'End Wed 3 Mar, 9:00': '7 nodes for 2d',
    'Start Fri 5 Mar, 9:00': '7 nodes for 3d Fri 5 Mar, 9:00 – Mon 8 Mar, 9:00',
  };
  for (const [offer, answer] of Object.entries(offers)) {
    await control(page, 'How many').fill('7');
    await control(page, 'Length').fill('3d');
    await expect(verdict(page)).toContainText('3 nodes short on Wed 3 Mar, 9:00');
    await expect(control(page, 'In the way')).toHaveText(
      'In the way Wed 3 Mar, 9:00 – Thu 4 Mar, 9:00rival/block 6 nodes',
    );
    await expect(button(page, 'Book lease')).toBeDisabled();
    await expect(button(page, 'Force…')).toBeHidden();
    await press(page, offer);
    await expect(verdict(page)).toContainText(`It fits${answer}`);
  }
  expect(booked(site)).toEqual([]);
  let clicked;
  const both = new Promise((resolve) => (clicked = resolve));
  await page.route('**/v1/lease', (route) => both.then(() => route.continue()));
  await button(page, 'Book lease').dblclick();
  clicked();
  await expect(verdict(page)).toContainText('Booked lab/');
  expect(booked(site)).toMatchObject([
    { nodes: 7, start: '2027-03-05T16:00:00Z', end: '2027-03-08T16:00:00Z' },
  ]);
});

test('what is in the way now is shown although the clock moves on', async ({ page, site }) => {
  site.ok('lease', { pool: 'p', project: 'rival', name: 'job', nodes: 4, duration: '1d' });
  await page.route('**/v1/{gantt,fit}', (route) =>
    route.continue({
      postData: { ...route.request().postDataJSON(), now: '2027-03-01T16:00:02Z' },
    }),
  );
  await site.visit(page, 'ann', '#/pool/p?count=7');
  await expect(control(page, 'In the way')).toContainText('rival/job 4 nodes');
});

test('dragging fills in the times, which are drawn and kept in the address', async ({
  page,
  site,
}) => {
  await site.visit(page, 'ann', '#/pool/p?count=3');
  const inside = await pointAt(page, 8.3, '.usage', 60);
  const before = await colourAt(page, inside);
  await page.mouse.move(...(await pointAt(page, 9)));
  await page.mouse.down();
  await page.mouse.move(...(await pointAt(page, 7)), { steps: 3 });
  await page.mouse.up();
  await expect(control(page, 'Start')).toHaveValue('2027-03-08T09:00');
  await expect(control(page, 'End')).toHaveValue('2027-03-10T09:00');
  await expect(control(page, 'Length')).toHaveValue('2d');
  await expect.poll(() => colourAt(page, inside)).not.toEqual(before);

  await press(page, 'Zoom in');
  await page.getByRole('radio', { name: 'Table' }).check();
  await expect(page).toHaveURL(/by=table/);
  await page.reload();
  await expect(verdict(page)).toContainText('3 nodes for 2d Mon 8 Mar, 9:00 – Wed 10 Mar, 9:00');
  await expect(control(page, 'What is free')).toContainText('Thu 4 Mar, 21:00 – Thu 11 Mar, 21:00');
  await expect(page.getByRole('table')).toContainText('rival/block');
});

test('a series keeps the wall clock, and can skip what does not fit', async ({ page, site }) => {
  await site.visit(page, 'ann', '#/pool/p?count=5&length=2h');
  await page.getByRole('radio', { name: 'Series' }).check();
  await control(page, 'First start').fill('2027-03-02T14:00');
  await page.getByRole('checkbox', { name: 'Tue' }).check();
  await page.getByRole('checkbox', { name: 'Thu' }).check();
  await control(page, 'Times').fill('5');
  await expect(verdict(page)).toContainText('1 node short on Thu 4 Mar, 14:00');
  await expectAccessible(page);
  await press(page, "Skip the times that don't fit");
  await expect(verdict(page)).toContainText('It skips Thu 4 Mar');
  await press(page, 'Book series');
  await expect(verdict(page)).toContainText('Booked');
  const { occurrences } = site.ok('show', { id: booked(site)[0].id, duration: '30d' });
  expect(occurrences.map(({ start }) => start.slice(5, 13))).toEqual([
    '03-02T21',
    '03-09T21',
    '03-11T21',
    '03-16T20',
  ]);
});

test('a contract of two stages is offered a later deadline', async ({ page, site }) => {
  await site.visit(page, 'ann', '#/pool/p?kind=contract&count=8&start=2027-03-03T16:00:00Z');
  await control(page, 'Deadline').fill('2027-03-04T09:00');
  await press(page, 'Add stage');
  await control(page, 'Stages run').selectOption('order');
  await expect(verdict(page)).toContainText('No plan meets the deadline');
  await expect(control(page, 'In the way')).toContainText('rival/block');
  await press(page, 'Finish by Fri 5 Mar, 12:00');
  await expect(verdict(page)).toContainText('Planned in 2 waves Fri 5 Mar, 9:00 – 12:00');
  await press(page, 'Book contract');
  await expect(verdict(page)).toContainText('Booked');
  await expect(verdict(page)).toContainText(
    '8 nodes for 2h and 1 node for 1h, due by Fri 5 Mar, 12:00',
  );
  await expect(control(page, 'Waves')).toContainText('1 node: Fri 5 Mar, 11:00 – 12:00');
  expect(booked(site)).toMatchObject([{ mode: 'order', stages: [{ nodes: 8 }, { nodes: 1 }] }]);
});

test('the answer follows bad input, policy and what others book', async ({ page, site }) => {
  site.ok('policy.set', { pool: 'p', project: 'lab', max_nodes: 8 });
  await site.visit(
    page,
    'ann',
    '#/pool/p?kind=what&start=junk&from=junk&to=1&project=rival&count=9',
  );
  await expect(verdict(page)).toContainText('More than the project may hold');
  await expect(verdict(page)).toContainText('lab may hold 8 nodes at once in p; it has');
  await press(page, 'Make it 8 nodes');
  await control(page, 'Length').fill('a while');
  await expect(verdict(page)).toContainText("'a while' is not a duration");
  await control(page, 'Length').fill('90m');
  await expect(control(page, 'End')).toHaveValue('2027-03-01T10:30');
  site.ok('lease', { pool: 'p', project: 'rival', name: 'quick', nodes: 5, duration: '1h' });
  await expect(verdict(page)).toContainText('3 nodes short');
  await expect(page.getByText('5 nodes free now')).toBeVisible();
});

test('a zone that the server lacks stops only a series', async ({ page, site }) => {
  await page.route('**/v1/*', (route) =>
    route.continue({
      postData: route.request().postData().replaceAll('America/Denver', 'Mars/Base'),
    }),
  );
  await site.visit(page, 'ann', '#/pool/p');
  await expect(verdict(page)).toContainText('It fits');
  await page.getByRole('radio', { name: 'Series' }).check();
  await expect(verdict(page)).toContainText('Mars/Base');
});

test('a booking whose answer is lost is not made twice', async ({ page, site }) => {
  await site.visit(page, 'ann', '#/pool/p');
  await expect(verdict(page)).toContainText('It fits');
  let lost = false;
  await page.route('**/v1/lease', async (route) => {
    if (lost || route.request().postDataJSON().dry_run) return route.continue();
    await route.fetch();
    await route.abort();
    lost = true;
  });
  await press(page, 'Book lease');
  await expect.poll(() => lost).toBe(true);
  await expect(verdict(page)).toContainText('may have been recorded');
  await press(page, 'Book lease');
  await expect(verdict(page)).toContainText('Booked');
  expect(booked(site)).toHaveLength(1);
});

test('the keyboard alone reads the chart, picks times and books', async ({ page, site }) => {
  await site.visit(page, 'ann', '#/pool/p');
  await expect(page.locator('.gantt')).toHaveAttribute('data-drawn');
  const tabTo = async (target, key = 'Tab') => {
    for (let presses = 0; presses < 40; presses++) {
      await page.keyboard.press(key);
      if (await target.evaluate((element) => element === document.activeElement)) return;
    }
    throw new Error(`Tab never reaches ${target}`);
  };
  await tabTo(control(page, 'Chart of what is free'));
  for (const key of ['ArrowRight', 'Shift+ArrowRight', 'Shift+ArrowRight'])
    await page.keyboard.press(key);
  await expect(control(page, 'What is free').getByRole('status')).toContainText('10 nodes free');
  await tabTo(control(page, 'Gantt chart'));
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('dialog')).toContainText('Reservation of 6 nodes in p');
  await expect(button(page, 'Release rival/block')).toHaveCount(0);
  await page.keyboard.press('Escape');
  await tabTo(button(page, 'Book lease'), 'Shift+Tab');
  await page.keyboard.press('Enter');
  await expect(verdict(page)).toContainText('Booked');
  const [{ start, end }] = booked(site);
  expect(start).toBe('2027-03-01T19:00:00Z');
  expect(end).toBe('2027-03-02T07:00:00Z');
});

test('a followed pool is reserved, and says how to submit a job', async ({ page, site }) => {
  const enforcement = { state: 'enforced', cluster: 'hpc', submit: 'sbatch --reservation=block' };
  site.batch([
    { op: 'pool.set', pool: 'p', cluster: 'hpc' },
    { op: 'follower.report', marks: [{ id: 'rival/block', pool: 'p', enforcement }] },
  ]);
  await site.visit(page, 'root', '#/pool/p?project=lab&by=table');
  await expect(button(page, 'Book reservation')).toBeEnabled();
  await page.getByRole('radio', { name: 'Lease' }).check();
  await expect(verdict(page)).toContainText('Its leases are the jobs that the scheduler runs');
  await expect(button(page, 'Force…')).toBeHidden();
  await press(page, 'rival/block');
  await expect(page.getByRole('dialog')).toContainText(`EnforcedYesTo use${enforcement.submit}`);
});
