import { button, control, expect, expectAccessible, press, test, verdict } from './fixtures.js';

test('a large request waits for an admin, who approves one and rejects another', async ({
  page,
  site,
}) => {
  site.batch([
    { op: 'pool.set', pool: 'p', approval_above: 100 },
    {
      op: 'reserve',
      as: 'ann',
      pool: 'p',
      project: 'lab',
      name: 'other',
      nodes: 8,
      start: '+7d',
      duration: '1d',
    },
  ]);
  await site.visit(
    page,
    'ann',
    '#/pool/p?kind=reservation&name=big&count=8&length=1d&start=2027-03-08T16:00:00Z',
  );
  await expect(verdict(page)).toContainText("It needs an admin's approval");
  await press(page, 'Ask for approval');
  await expect(verdict(page)).toContainText('Asked for lab/big');

  await page.goto(`${site.url}/#token=${site.tokens.root}`);
  await press(page, 'Switch to root');
  await page.getByRole('link', { name: 'Admin 2 awaiting approval' }).click();
  await press(page, 'Approve lab/big');
  await expect(page.getByRole('row', { name: 'lab/other' })).toContainText('6 nodes short');
  expect(site.ok('show', { id: 'lab/big' }).state).toBe('scheduled');
  await press(page, 'Reject lab/other');
  await page.getByLabel('Reason').fill('Try the week after');
  await page.keyboard.press('Enter');
  await expect(page.getByText('Nothing awaits approval')).toBeVisible();
  await page.goto(`${site.url}/#/mine?project=lab&finished=yes`);
  await expect(page.getByRole('row', { name: 'lab/other' })).toContainText(
    'Rejected by root: Try the week after',
  );
});

test('an outage is tried first, and its conflict is resolved by the suggested set', async ({
  page,
  site,
}) => {
  site.ok('lease', {
    pool: 'p',
    project: 'lab',
    name: 'late',
    nodes: 3,
    start: '+2d',
    duration: '1d',
  });
  await site.visit(page, 'root', '#/admin');
  await expect(page.getByText('Every promise can be kept')).toBeVisible();
  await press(page, 'Try an outage');
  await control(page, 'How many nodes').fill('4');
  await expect(verdict(page)).toContainText('It breaks no promise');
  await control(page, 'Length').fill('7d');
  await expect(verdict(page)).toContainText('3 nodes short Wed 3 Mar, 9:00 – Thu 4 Mar, 9:00');
  await expect(verdict(page)).toContainText('withdrawing lab/late (3 nodes)');
  await press(page, 'Record outage');
  await expect(button(page, 'Record it')).toBeEnabled();
  expect(site.ok('conflicts').conflicts).toEqual([]);
  await press(page, 'Record it');

  await page.getByRole('link', { name: 'See any conflicts' }).click();
  await control(page, 'Withdraw lab/late').uncheck();
  await expect(button(page, 'Withdraw 0 promises…')).toBeDisabled();
  await control(page, 'Withdraw lab/late').check();
  await press(page, 'Withdraw 1 promise…');
  await expect(page.getByRole('dialog')).toContainText('Every other promise in p can then be kept');
  await page.getByLabel('Reason').fill('The rack is moved');
  await press(page, 'Withdraw');
  await expect(page.getByText('Every promise can be kept')).toBeVisible();
  expect(site.ok('list').promises.map(({ project }) => project)).toEqual(['site', 'rival']);
  expect(site.ok('show', { id: 'lab/late' })).toMatchObject({
    ended_by: 'root',
    reason: 'The rack is moved',
  });
});

test('force asks first, and shows what it will break', async ({ page, site }) => {
  await site.visit(page, 'root', '#/pool/p?project=lab&name=vip&count=7&length=3d');
  await press(page, 'Force…');
  await expect(page.getByRole('dialog')).toContainText(
    '3 nodes short Wed 3 Mar, 9:00 – Thu 4 Mar, 9:00rival/block',
  );
  await expectAccessible(page);
  await page.keyboard.press('Enter');
  await expect(page.getByRole('dialog')).toHaveCount(0);
  expect(site.ok('list', { project: 'lab' }).promises).toEqual([]);
  await press(page, 'Force…');
  await press(page, 'Force it');
  await expect(verdict(page)).toContainText('Booked lab/vip');
  await page.getByRole('link', { name: 'Pools' }).click();
  await expect(page.getByText('p is 3 nodes short')).toBeVisible();
  await page.goto(`${site.url}/#/pool/p?project=lab&count=5&length=3d`);
  await press(page, 'Force…');
  await expect(page.getByRole('dialog')).toContainText(
    'rival/block (6 nodes, for a conflict that is already there) and this one.',
  );
});
