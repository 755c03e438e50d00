/* Nothing is done twice, or on figures that are out of date. */
import {
  button,
  control,
  expect,
  holdBack,
  lab,
  pointAt,
  press,
  test,
  verdict,
  withoutFeed,
} from './fixtures.js';

const asked = (name, fields) => ({
  op: 'reserve',
  as: 'ann',
  ...lab(name, { start: '+7d', ...fields }),
});

test('what was asked anew is not approved on the old figures', async ({ page, site }) => {
  site.batch([{ op: 'pool.set', pool: 'p', approval_above: 100 }, asked('r', { duration: '8d' })]);
  await withoutFeed(page);
  await site.visit(page, 'root', '#/admin');
  await expect(page.getByRole('row', { name: 'lab/r' })).toContainText('It fits');
  site.batch([{ op: 'release', id: 'lab/r' }, asked('r', { duration: '51d' })]);
  await press(page, 'Approve lab/r');
  await expect(page.getByRole('dialog')).toContainText('It has changed since you looked');
  expect(site.ok('show', { id: 'lab/r' }).state).toBe('pending');
  await page.keyboard.press('Escape');
  await expect(page.getByRole('row', { name: 'lab/r' })).toContainText('28 Apr');
});

test('the second click of a double one approves nothing more', async ({ page, site }) => {
  site.batch([{ op: 'pool.set', pool: 'p', approval_above: 100 }, asked('a'), asked('b')]);
  await site.visit(page, 'root', '#/admin');
  await button(page, 'Approve lab/a').hover();
  const click = async (clickCount) => {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
  };
  await click(1);
  await expect(button(page, 'Approve lab/a')).toHaveCount(0);
  expect(await button(page, 'Approve lab/b').evaluate((next) => next.matches(':hover'))).toBe(true);
  const sent = [];
  page.on(
    'request',
    (request) => request.postData()?.includes('"key"') && sent.push(request.url()),
  );
  await click(2);
  const letGo = await holdBack(page, 'approve');
  expect(sent).toEqual([]);
  await button(page, 'Approve lab/b').click();
  await page.keyboard.press('Enter');
  letGo();
  await expect(page.getByText('Nothing awaits approval')).toBeVisible();
  expect(sent).toHaveLength(1);
});

test('an open dialog does not undo a colleague, nor shorten without a word', async ({
  page,
  site,
}) => {
  site.ok('lease', lab('job'));
  await withoutFeed(page);
  await site.visit(page, 'ann', '#/mine');
  const dialog = page.getByRole('dialog');
  await press(page, 'Extend lab/job');
  await press(page, '+1h');
  await expect(verdict(dialog)).toContainText('It fits');
  site.ok('update', { id: 'lab/job', end: '2027-03-17 09:00' });
  await press(page, 'Extend');
  await expect(dialog).toContainText('It has just been changed');
  await expect(control(page, 'New end')).toHaveValue('2027-03-17T09:00');
  expect(site.ok('show', { id: 'lab/job' }).end).toBe('2027-03-17T15:00:00Z');

  await control(page, 'New end').fill('2027-03-15T09:00');
  await expect(verdict(dialog)).toContainText('This shortens it by 2d');
  await press(page, 'Shorten');
  await expect(page.locator('.toasts')).toContainText('now ends on Mon 15 Mar, 9:00');
});

test('a slow save says so and takes no edits, and what it booked is followed', async ({
  page,
  site,
}) => {
  const letGo = await holdBack(page, 'lease');
  await site.visit(page, 'ann', '#/pool/p?count=10&name=all');
  await press(page, 'Book lease');
  await expect(button(page, 'Saving…')).toBeFocused();
  await page.locator('[data-key="count"]').focus();
  await page.keyboard.type('0');
  await expect(page.locator('[data-key="count"]')).toHaveValue('10');
  letGo();

  const booked = () => expect(verdict(page)).toContainText('Booked lab/all');
  await booked();
  await page.getByRole('link', { name: 'See it in Mine' }).click();
  await page.goBack();
  await booked();
  await page.reload();
  await booked();
  await expect(button(page, 'Book lease')).toBeHidden();
  site.ok('update', { id: 'lab/all', duration: '5h' });
  await expect(verdict(page)).toContainText('10 nodes for 5h');
  site.ok('release', { id: 'lab/all', reason: 'not needed' });
  await expect(verdict(page)).toContainText('lab/all is over');
  await press(page, 'Book another like it');
  await expect(verdict(page)).toContainText('It fits');
});

test('a cleared start asks for nothing, and an old link keeps its end', async ({ page, site }) => {
  await site.visit(
    page,
    'ann',
    '#/pool/p?start=2027-03-08T16:00:00Z&from=2027-02-20T16:00:00Z&to=2027-03-10T16:00:00Z',
  );
  await expect(control(page, 'What is free')).toContainText('Mon 1 Mar, 9:00 – Wed 10 Mar, 9:00');
  await expect(verdict(page)).toContainText('Mon 8 Mar');
  await control(page, 'Start').fill('');
  await control(page, 'How many').fill('2');
  await expect(verdict(page)).toHaveText('Fill in the start, or press Now.');
  await expect(button(page, 'Book lease')).toBeDisabled();
  await press(page, 'Now');
  await expect(verdict(page)).toContainText('2 nodes for 4h Mon 1 Mar');
});

test('an offer sets the time that it names', async ({ page, site }) => {
  await site.visit(
    page,
    'ann',
    '#/pool/p?kind=contract&count=10&runs=3d&deadline=2027-03-04T17:00:00Z',
  );
  await press(page, 'Finish by Mon 8 Mar, 9:00');
  await expect(control(page, 'Deadline')).toHaveValue('2027-03-08T09:00');
  await expect(verdict(page)).toContainText('10 nodes for 3d, due by Mon 8 Mar, 9:00');
});

test('what is shown as free leaves out the headroom, except to admins', async ({ page, site }) => {
  site.ok('pool.set', { pool: 'p', headroom: 3 });
  await site.visit(page, 'root');
  await expect(page.getByText('10 of 10 nodes free now')).toBeVisible();
  await site.visit(page, 'ann');
  await expect(page.getByText('7 of 10 nodes free now')).toBeVisible();
  await expect(page.getByText(/Busiest Wed.3.Mar: 1 free/)).toBeVisible();
  await page.getByRole('link', { name: 'p', exact: true }).click();
  await expect(page.getByText('7 nodes free now')).toBeVisible();
  await page.mouse.move(...(await pointAt(page, 1)));
  await expect(page.locator('.tip')).toContainText('7 nodes free3 kept for admins');
});

test('a booking whose answer was lost is not made again after an edit or a reload', async ({
  page,
  site,
}) => {
  await page.route('**/v1/lease', async (route) => {
    if (!route.request().postDataJSON().key) return route.continue();
    await route.fetch();
    return route.abort();
  });
  await site.visit(page, 'ann', '#/pool/p?count=2');
  await press(page, 'Book lease');
  await expect(verdict(page)).toContainText('No answer came');
  await control(page, 'How many').fill('3');
  await expect(verdict(page)).toContainText('It fits');
  await control(page, 'How many').fill('2');
  await expect(verdict(page)).toContainText('No answer came');
  await page.unrouteAll();
  await page.reload();
  await expect(verdict(page)).toContainText('No answer came');
  await press(page, 'Book lease');
  await expect(verdict(page)).toContainText('Booked');
  expect(site.ok('list', { project: 'lab' }).promises).toHaveLength(1);
  await press(page, 'Book another like it');
  await press(page, 'Book lease');
  await expect(verdict(page)).toContainText('Booked');
  expect(site.ok('list', { project: 'lab' }).promises).toHaveLength(2);
});

test('Enter before the answer does not shorten under Extend', async ({ page, site }) => {
  const { end } = site.ok('lease', lab('job'));
  await site.visit(page, 'ann', '#/mine');
  await press(page, 'Extend lab/job');
  let resolve;
  const pressed = new Promise((done) => (resolve = done));
  await page.route('**/v1/update', (route) => pressed.then(() => route.continue()));
  await control(page, 'New end').fill('2027-03-01T12:00');
  await control(page, 'New end').evaluate((box) => box.form.requestSubmit());
  resolve();
  await expect(verdict(page)).toBeFocused();
  await expect(verdict(page)).toContainText('This shortens it by 21h');
  expect(site.ok('show', { id: 'lab/job' }).end).toBe(end);
});

test('start, end and length agree when it starts as soon as possible', async ({ page, site }) => {
  await site.visit(page, 'ann', '#/pool/p?count=10&turn=asap&start=2027-03-04T16:00:00Z');
  await expect(verdict(page)).toContainText('10 nodes for 4h Fri 5 Mar, 9:00');
  await expect(control(page, 'End')).toHaveValue('2027-03-04T13:00');
  await control(page, 'End').fill('2027-03-04T14:00');
  await expect(verdict(page)).toContainText('10 nodes for 5h Fri 5 Mar, 9:00');
  await expect(control(page, 'Length')).toHaveValue('5h');
});
