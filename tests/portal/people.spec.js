import { button, control, expect, lab, press, test, verdict } from './fixtures.js';

test('what was withdrawn is counted as unread, and stays in view with who and why', async ({
  page,
  site,
}) => {
  site.ok('reserve', lab('r', { start: '+7d', as: 'ann' }));
  site.tokens.boss = site.ok('token.add', { user: 'boss', admin: true }).token;
  await site.visit(page, 'boss', '#/mine?project=lab');
  await press(page, 'Release lab/r');
  await page.getByLabel('Reason').fill('The exam needs it');
  await press(page, 'Release');
  await expect(page.locator('.toasts')).toHaveText('Released lab/r.');

  await site.visit(page, 'ann', '#/mine');
  await expect(control(page, 'Lost by lab')).toContainText(
    /Withdrawn.*Mon.8.Mar,.9:00.*boss.*The exam needs it/,
  );
  await page.getByRole('link', { name: 'Notices 1 unread' }).click();
  await expect(page.locator('.inbox .unread')).toContainText('lab/r');
  await expect(page.getByRole('link', { name: 'Notices', exact: true })).toBeVisible();
  await page.reload();
  await expect(page.locator('.inbox li:not(.unread)')).toHaveCount(1);
});

test('mail is turned on and off, and the calendar address works until it is revoked', async ({
  page,
  site,
}) => {
  site.ok('reserve', lab('r', { start: '+7d' }));
  await site.visit(page, 'ann', '#/notices');
  await control(page, 'Address').fill('ann@example.org');
  await control(page, 'Send').selectOption('troubles');
  await press(page, 'Mail me');
  await expect(control(page, 'Mail')).toContainText('ann@example.orgSome notices');
  expect(site.ok('notify.list').subscriptions).toMatchObject([
    { user: 'ann', events: expect.arrayContaining(['withdrawn']) },
  ]);
  await press(page, 'Stop ann@example.org');
  await expect(button(page, 'Stop ann@example.org')).toHaveCount(0);
  expect(site.ok('notify.list').subscriptions).toEqual([]);

  await press(page, 'Make an address');
  const address = await control(page, 'Your address').inputValue();
  expect(await (await fetch(address)).text()).toContain('lab/r');
  await press(page, 'Revoke it');
  await expect(button(page, 'Make an address')).toBeVisible();
  expect((await fetch(address)).ok).toBe(false);
});

test('a newcomer is told whom to ask, and the lead lets them in and out', async ({
  page,
  site,
}) => {
  site.batch([
    { op: 'project.set', project: 'lab', leads: ['ann'] },
    { op: 'lease', ...lab('hers', { as: 'ann' }) },
  ]);
  site.tokens.bo = site.ok('token.add', { user: 'bo' }).token;
  await site.visit(page, 'bo', '#/pool/p');
  await expect(verdict(page)).toContainText("Ask a project's lead (ann for lab)");

  await site.visit(page, 'ann', '#/mine');
  await press(page, 'Add to lab');
  await page.getByLabel('User names').fill('bo, cy');
  await press(page, 'Add');
  await press(page, 'Remove cy from lab');
  await press(page, 'Remove');
  await expect(button(page, 'Remove cy from lab')).toHaveCount(0);

  await site.visit(page, 'bo', '#/mine');
  await expect(control(page, 'Members of lab')).toHaveText('Members ann (lead) and bo');
  await expect(page.getByRole('row', { name: 'lab/hers' })).toContainText('booked by ann');
  await expect(button(page, 'Release lab/hers')).toHaveCount(0);
});
