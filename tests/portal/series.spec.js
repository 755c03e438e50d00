import {
  button,
  control,
  expect,
  expectAccessible,
  lab,
  pointAt,
  press,
  stillPage,
  test,
  verdict,
} from './fixtures.js';

const daily = (fields) =>
  lab('class', {
    start: '2027-03-06 09:00',
    duration: '12h',
    repeat: 'FREQ=DAILY;COUNT=4',
    ...fields,
  });

/** The day and hour of each, in UTC. */
const starts = (site) =>
  site
    .ok('show', { id: 'lab/class', duration: '60d' })
    .occurrences.map(({ start }) => start.slice(8, 13));

test('a bar opens its own date, which is released, restored and moved', async ({ page, site }) => {
  site.ok('reserve', daily());
  await site.visit(page, 'ann', '#/pool/p');
  await page.mouse.click(...(await pointAt(page, 7.25, '.gantt', 1.5 * 26)));
  await expect(control(page, 'This date')).toContainText('Mon 8 Mar, 9:00 – 21:00');
  await expectAccessible(page);
  await button(control(page, 'This date'), /^Release/).click();
  await press(page, 'Release this date');
  await expect(control(page, 'Dates to come')).toContainText('Mon 8 Mar, 9:00 Left out');
  expect(starts(site)).toEqual(['06T16', '07T16', '09T16']);

  await press(page, /^Restore Mon/);
  await press(page, 'Restore');
  await button(control(page, 'This date'), /^Move/).click();
  await control(page, 'New start').fill('2027-03-08T11:00');
  await press(page, 'Move');
  await expect(control(page, 'Dates to come')).toContainText('Mon 8 Mar, 11:00 – 23:00 Moved');

  await press(page, 'Extend lab/class');
  await control(page, 'New last day').fill('2027-03-11');
  await press(page, 'Extend');
  await expect(page.locator('.toasts')).toContainText('now runs until Thu 11 Mar');
  expect(starts(site)).toEqual(['06T16', '07T16', '08T18', '09T16', '10T16', '11T16']);
});

test('a term has a last day and dates to leave out, and its link means the same anywhere', async ({
  browser,
  page,
  site,
}) => {
  await site.visit(page, 'ann', '#/pool/p?kind=series&name=class&length=2h&days=TU');
  await control(page, 'First start').fill('2027-03-02T18:00');
  await control(page, 'Last day').fill('2027-03-23');
  await control(page, 'A date to leave out').fill('2027-03-09');
  await page.keyboard.press('Enter');
  await expect(control(page, 'Dates').getByRole('listitem')).toHaveText([
    'Tue 2 Mar',
    'Tue 16 Mar',
    'Tue 23 Mar',
  ]);
  await expect(verdict(page)).toContainText('Every Tue, until Tue 23 Mar');
  await expect(page).toHaveURL(/except=/);

  const abroad = await stillPage(browser, { timezoneId: 'Asia/Tokyo' });
  await site.visit(abroad, 'ann', new URL(page.url()).hash);
  await expect(abroad.getByText('those of America/Denver')).toBeVisible();
  await press(abroad, 'Book series');
  await expect(verdict(abroad)).toContainText('Booked');
  await abroad.context().close();
  expect(starts(site)).toEqual(['03T01', '17T00', '24T00']);
});

test('a conflict gives up only the dates that clash', async ({ page, site }) => {
  site.batch([
    { op: 'reserve', ...daily({ nodes: 8 }) },
    { op: 'outage', pool: 'p', nodes: 4, start: '2027-03-07', duration: '2d' },
  ]);
  await site.visit(page, 'root', '#/admin');
  await press(page, 'Withdraw 2 dates…');
  await press(page, 'Withdraw');
  await expect(page.getByText('Every promise can be kept')).toBeVisible();
  expect(starts(site)).toEqual(['06T16', '09T16']);
});

test('a series that awaits approval shows one date, and the date that it would restore', async ({
  page,
  site,
}) => {
  site.batch([
    { op: 'reserve', ...daily({ except: ['2027-03-07'] }) },
    { op: 'pool.set', pool: 'p', approval_above: 10 },
    { op: 'update', id: 'lab/class', occurrence: '2027-03-07 09:00', restore: true, as: 'ann' },
  ]);
  await site.visit(page, 'ann', '#/pool/p?kind=series&name=new&start=2027-03-08T16:00:00Z');
  await expect(verdict(page)).toContainText(/approval1 node for 4hWeekly/);
  await press(page, 'Ask for approval');
  await expect(verdict(page)).toContainText('Asked for lab/new');
  await site.visit(page, 'root', '#/admin');
  await expect(page.getByRole('row', { name: 'lab/new' })).toContainText('Mon 8 Mar, 9:00 – 13:00');
  await expect(page.getByRole('row', { name: 'lab/class' })).toContainText(
    'Restores: Sun 7 Mar, 9:00',
  );
});

test('a link with an unknown zone does not cost the page its own', async ({ page, site }) => {
  await site.visit(page, 'ann', '#/pool/p?kind=series&tz=Mars/Base');
  await expect(verdict(page)).toContainText('Mars/Base');
  const asked = page.waitForRequest('**/v1/report');
  await page.getByRole('link', { name: 'Mine' }).click();
  expect((await asked).postDataJSON().tz).toBe('America/Denver');
});
