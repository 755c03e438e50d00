import { button, control, expect, pointAt, press, test, verdict } from './fixtures.js';

const held = (name, gpus, fields) => ({
  op: 'lease',
  pool: 'g',
  project: 'lab',
  name,
  gpus,
  duration: '5d',
  ...fields,
});

test('a pool with GPUs is shown, booked and resized in them', async ({ page, site }) => {
  site.batch([
    { op: 'pool.add', pool: 'g', nodes: 'g[1-4]', cores: 32, gpus: 8, gpu_model: 'H100' },
    held('gone', 2, { on: 'g1' }),
    held('six', 6, { on: 'g1', as: 'ann' }),
    held('many', 16, { on: 'g[2-3]' }),
    { op: 'release', id: 'lab/gone' },
  ]);
  await site.visit(page, 'ann');
  await expect(page.locator('[data-pool="g"]')).toContainText('10 of 32 GPUs free now');
  await page.getByRole('link', { name: 'g', exact: true }).click();
  await page.mouse.move(...(await pointAt(page, 2)));
  await expect(page.locator('.tip')).toContainText(
    '10 GPUs free22 leasedlab/many 16 GPUslab/six 6 GPUs',
  );

  // The first row has a lane of 7 pixels for each GPU, and the first two are free.
  await page.mouse.move(...(await pointAt(page, 2, '.gantt', 40)));
  await expect(page.locator('.tip')).toContainText('It holds GPU 2-7 of this node');
  await page.mouse.move(...(await pointAt(page, 2, '.gantt', 10)));
  await expect(page.locator('.tip')).toBeHidden();
  await page.mouse.click(...(await pointAt(page, 2, '.gantt', 40)));
  await expect(page.getByRole('dialog')).toContainText(
    /6 GPUs with 24 cores.*Booked byann.*GPUs2-7 of g1/,
  );
  await press(page, 'Resize lab/six');
  await control(page, 'How many GPUs').fill('4');
  await press(page, 'Resize');
  await expect(page.locator('.toasts')).toHaveText('lab/six now has 4 GPUs.');
  await page.keyboard.press('Escape');

  await control(page, 'How many').fill('16');
  await press(page, 'Make it 8 GPUs');
  await control(page, 'How many').fill('11');
  await control(page, 'Spread them over any nodes').check();
  await press(page, 'Book lease');
  await page.getByRole('link', { name: 'See it in Mine' }).click();
  await expect(page.locator('tbody td:nth-child(2)')).toHaveText([
    '11 GPUs of g',
    '16 GPUs of g',
    '4 GPUs of g',
  ]);

  await page.goto(`${site.url}/#/pool/g?unit=slots&count=6`);
  await control(page, 'GPUs a slot').fill('6');
  await expect(page.getByText('That is 36 GPUs and 6 cores in all.')).toBeVisible();
});

test('the soonest pool is found, and booked as soon as possible', async ({ page, site }) => {
  site.batch([
    { op: 'pool.add', pool: 'g', nodes: 1, gpus: 8, gpu_model: 'H100' },
    { op: 'pool.add', pool: 'older', nodes: 1, gpus: 4, gpu_model: 'V100' },
    held('long', 8, { project: 'rival' }),
    held('short', 4, { project: 'rival', pool: 'older', duration: '1d' }),
  ]);
  await site.visit(page, 'ann', '#/find');
  await control(page, 'How many').fill('4');
  const rows = page.locator('tbody tr');
  await expect(rows).toHaveText([/^older.*Tue.2.Mar/, /^g.*Sat.6.Mar/]);
  await control(page, 'With').selectOption('H100');
  await control(page, 'Of').selectOption('spread');
  await expect(rows).toHaveCount(1);
  await page.getByRole('link', { name: 'Book on g…' }).click();
  await press(page, 'Book lease');
  await expect(verdict(page)).toContainText(/Booked.*Sat.6.Mar.*It moves up/);
  site.ok('release', { id: 'rival/long' });
  await expect(verdict(page)).toContainText('Mon 1 Mar, 9:00 – 13:00');
});

test('a refusal offers to start later, to wait in line and to borrow', async ({ page, site }) => {
  site.batch([
    { op: 'pool.set', pool: 'p', lending: true },
    { op: 'reserve', pool: 'p', project: 'rival', name: 'idle', nodes: 10, duration: '1d' },
  ]);
  await site.visit(page, 'ann', '#/pool/p?end=2027-03-01T20:00:00Z');
  await press(page, 'Start as soon as possible');
  await expect(verdict(page)).toContainText('1 node for 4h Tue 2 Mar, 9:00 – 13:00');
  await control(page, 'If there is no room').selectOption('');
  await press(page, 'Borrow what is idle');
  await expect(verdict(page)).toContainText('It can be borrowed');
  await press(page, 'Book lease');
  await expect(verdict(page)).toContainText('Booked');

  await page.goto(`${site.url}/#/pool/p?name=later&start=2027-03-01T18:00:00Z`);
  await press(page, 'Join the waiting list');
  await press(page, 'Wait in line');
  await page.getByRole('link', { name: 'See it in Mine' }).click();
  await expect(page.locator('tbody td:nth-child(4)')).toHaveText([
    'ActiveBorrowed',
    'Number 1 in line',
  ]);
  await expect(button(page, 'Extend lab/later')).toHaveCount(0);
});
