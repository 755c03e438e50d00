import {
  button,
  control,
  expect,
  expectAccessible,
  lab,
  press,
  test,
  verdict,
} from './fixtures.js';

test('a lease is extended to the latest possible end, resized and released', async ({
  page,
  site,
}) => {
  site.ok('lease', { pool: 'p', project: 'lab', name: 'job', nodes: 5, duration: '1d' });
  await site.visit(page, 'ann', '#/mine');
  const dialog = page.getByRole('dialog');
  const row = page.getByRole('row', { name: 'lab/job' });

  await press(page, 'Extend lab/job');
  await expect(dialog).toContainText('Latest possible end Wed 3 Mar, 9:00');
  await control(page, 'New end').fill('2027-03-04T09:00');
  await expect(verdict(dialog)).toContainText('1 node short');
  await expect(control(dialog, 'In the way')).toContainText('rival/block');
  await expectAccessible(page);
  await press(page, 'Use this');
  await press(page, 'Extend');
  await expect(row).toContainText('Wed 3 Mar, 9:00');
  await expect(button(page, 'Extend lab/job')).toBeFocused();

  await press(page, 'Resize lab/job');
  await expect(dialog).toContainText('Largest possible size 10 nodes');
  await control(page, 'How many nodes').fill('12');
  await press(page, 'Make it 10 nodes');
  await press(page, 'Resize');
  await expect(row).toContainText('10 nodes');
  expect(site.ok('show', { id: 'lab/job' })).toMatchObject({
    nodes: 10,
    end: '2027-03-03T16:00:00Z',
  });

  await press(page, 'Release lab/job');
  await press(page, 'Keep it');
  expect(site.ok('show', { id: 'lab/job' }).state).toBe('active');
  await press(page, 'Release lab/job');
  await press(page, 'Release');
  await expect(page.getByText('Nothing is booked')).toBeVisible();
  await control(page, 'Show finished').check();
  await expect(row).toContainText(/Ended|Cancelled/);
});

test('a run of a recurring contract is given up, and a deadline is moved', async ({
  page,
  site,
}) => {
  const mine = { pool: 'p', project: 'lab', nodes: 1, duration: '2h' };
  site.batch([
    {
      op: 'contract',
      ...mine,
      name: 'daily',
      arrival: '+1h',
      deadline: '+3h',
      repeat: 'FREQ=DAILY;COUNT=3',
    },
    { op: 'contract', ...mine, name: 'report', arrival: '+1d', deadline: '+2d' },
  ]);
  await site.visit(page, 'ann', '#/mine');
  await press(page, 'lab/daily');
  await press(page, /^Release Mon.1.Mar/);
  await press(page, 'Release this date');
  await expect(button(page, /^Release Mon.1.Mar/)).toHaveCount(0);
  await page.keyboard.press('Escape');
  await expect(page.getByRole('row', { name: 'lab/daily' })).toContainText('Daily, 3 times');
  expect(site.ok('show', { id: 'lab/daily' }).skipped).toEqual(['2027-03-01T17:00:00Z']);
  await press(page, 'Extend lab/report');
  await press(page, '+1d');
  await press(page, 'Extend');
  await expect(page.getByRole('row', { name: 'lab/report' })).toContainText(
    'Due by Thu 4 Mar, 9:00',
  );
});

test('a change that needs approval is shown, and withdrawn, by itself', async ({ page, site }) => {
  site.batch([
    { op: 'pool.set', pool: 'p', approval_above: 100 },
    { op: 'reserve', pool: 'p', project: 'lab', name: 'r', nodes: 1, start: '+1d', duration: '2h' },
  ]);
  await site.visit(page, 'ann', '#/mine');
  await press(page, 'Extend lab/r');
  await press(page, '+1d');
  await press(page, 'Ask for approval');
  const change = page.getByRole('row', { name: 'change asked for by ann' });
  await expect(change).toContainText('End: Tue 2 Mar, 11:00 → Wed 3 Mar, 11:00Awaits approval');
  await expect(button(page, 'Release lab/r')).toHaveCount(1);
  await press(page, 'Withdraw lab/r');
  await press(page, 'Withdraw');
  await expect(change).toHaveCount(0);
  expect(site.ok('list', { project: 'lab' }).promises).toMatchObject([
    { state: 'scheduled', end: '2027-03-02T18:00:00Z' },
  ]);
});

test('the share and the quota are those of the window', async ({ page, site }) => {
  site.batch([
    {
      op: 'policy.set',
      pool: 'p',
      project: 'lab',
      owns: 1,
      window: '10d',
      quota: { core_hours: 5000, window: '10d' },
    },
    {
      op: 'usage.add',
      pool: 'p',
      jobs: [{ project: 'lab', name: 'old', cores: 10, start: '2027-02-27', end: '2027-02-28' }],
    },
  ]);
  await site.visit(page, 'ann', '#/mine');
  await expect(control(page, 'Share in p, over 10 days')).toContainText(
    '1,680 of 1,920 core-hours left 240 used',
  );
  await expect(control(page, 'Quota in p, over 10 days')).toContainText(
    '4,760 of 5,000 core-hours left',
  );
  await expect(page.getByRole('img', { name: 'at most 10, with 8 owned' })).toBeVisible();
});

test('every limit is shown, with how far over it is, and never for another project', async ({
  page,
  site,
}) => {
  site.batch([
    { op: 'pool.add', pool: 'g', nodes: 2, gpus: 8 },
    { op: 'project.set', project: 'other', members: ['ann'] },
    { op: 'lease', pool: 'g', project: 'lab', gpus: 6, duration: '1d' },
    {
      op: 'policy.set',
      project: 'lab',
      max_nodes: 3,
      max_gpus: 12,
      max_duration: '7d',
      quota: { core_hours: 900, gpu_hours: 100, window: '10d' },
    },
    {
      op: 'policy.set',
      project: 'lab',
      each_user: true,
      max_gpus: 4,
      reservations_per_year: 2,
      quota: { gpu_hours: 50, window: '7d' },
    },
  ]);
  await site.visit(page, 'ann', '#/mine?project=lab');
  await expect(control(page, 'GPU quota across the site, over 10 days')).toContainText(
    '0 of 100 GPU-hours left 44 over',
  );
  await expect(control(page, 'Quota across the site, over 10 days')).toContainText('756 of 900');
  await expect(control(page, 'Limits across the site').getByRole('listitem')).toHaveText([
    'At most 3 nodes at once',
    'At most 12 GPUs at once',
    'Each booking at most 7 days',
  ]);
  await expect(
    control(page, 'Limits on each user across the site').getByRole('listitem'),
  ).toHaveText([
    'At most 4 GPUs at once',
    'At most 2 reservations a year',
    'At most 50 GPU-hours over 7 days',
  ]);
  await page.route('**/v1/report', (route) => route.fulfill({ status: 503 }));
  await control(page, 'Project').selectOption('other');
  await expect(control(page, 'other')).toContainText("Its limits can't be shown");
  await expect(page.getByText('GPU-hours left')).toHaveCount(0);
});

test('a release says what it really frees, and a lost reply is not called a failure', async ({
  page,
  site,
}) => {
  site.batch([
    { op: 'reserve', ...lab('room', { nodes: 4 }) },
    { op: 'lease', ...lab('job', { nodes: 3 }) },
  ]);
  await site.visit(page, 'ann', '#/mine');
  await press(page, 'Release lab/room');
  const dialog = page.getByRole('dialog');
  await expect(dialog).toContainText(
    'That frees 1 node in p for others. Leases that are in it stay.',
  );
  await page.route('**/v1/release', (route) => route.fetch().then(() => route.abort()));
  await press(page, 'Release');
  await expect(dialog).toContainText('lab/room is overWithdrawn by ann.');
});

test('a conflict says when, by how much, why, and who is at risk', async ({ page, site }) => {
  site.batch([
    { op: 'reserve', ...lab('old', { nodes: 5, start: '+7d' }) },
    { op: 'reserve', ...lab('new', { nodes: 4, start: '+7d' }) },
    { op: 'outage', pool: 'p', name: 'psu', nodes: 3, start: '+7d', duration: '2h' },
  ]);
  await site.visit(page, 'ann', '#/mine');
  const cause = 'p is 2 nodes short, Mon 8 Mar, 9:00 – 11:00, because of the outage site/psu.';
  await expect(page.getByRole('row', { name: 'lab/new' })).toContainText(
    `${cause} This one is at risk`,
  );
  await expect(page.getByRole('row', { name: 'lab/old' })).toContainText(
    `${cause} Others would be withdrawn before`,
  );
});

test('the past is summed by project and by user, and drawn', async ({ page, site }) => {
  const job = (project, user, cores) => ({
    project,
    user,
    name: user,
    cores,
    start: '2027-02-20',
    end: '2027-02-22',
  });
  site.ok('usage.add', {
    pool: 'p',
    jobs: [job('lab', 'ann', 10), job('lab', 'bo', 5), job('rival', 'cy', 20)],
  });
  const rows = page.getByRole('table').locator('tbody tr');
  await site.visit(page, 'root', '#/usage');
  await expect(rows).toHaveText(['rival960960', 'lab720720']);
  await site.visit(page, 'ann', '#/usage');
  await page.getByRole('radio', { name: 'By user' }).check();
  await expect(rows).toHaveText(['ann480480', 'bo240240']);
  // The 20th is the 21st of the 30 columns, and the largest user has the first colour.
  const colour = () =>
    page
      .getByRole('img', { name: 'each day, by user' })
      .evaluate((canvas) => [
        ...canvas.getContext('2d').getImageData(64 + ((canvas.width - 64) * 20.5) / 30, 230, 1, 1)
          .data,
      ]);
  await expect.poll(colour).toEqual([0x3d, 0x72, 0xb8, 255]);
});
