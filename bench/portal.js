#!/usr/bin/env node
/* Times the portal in Chromium on a pool of 1,000 nodes with 10,000 promises, and on one of 256 GPU
 * nodes with 10,000 leases: from opening its page to each chart, with nothing cached, and from a key
 * in the form to its answer on the screen.
 *
 *     node bench/portal.js build/earmark [ROUNDS] [--scale 10] [--only named,14] [--timeout 60]
 *
 * A round is one load and six edits in each of six cases, and takes about half a minute. `--scale`
 * multiplies the nodes and the promises. CPU time, of the page and the server together, is steadier
 * on a busy machine. It fails if a chart or an answer takes more than `--timeout` seconds.
 */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

import { chromium } from 'playwright-core';

import { BROWSER, Site } from '../tests/portal/site.js';

const { values: OPTIONS, positionals } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: 'string' }, only: { type: 'string' }, timeout: { type: 'string' } },
});
const [PROGRAM = 'build/earmark', ROUNDS = 3] = positionals;
const SCALE = Number(OPTIONS.scale ?? 1);
const TIMEOUT = Number(OPTIONS.timeout ?? 60);
const [NODES, PROMISES, LOADS, EDITS] = [1000 * SCALE, 10_000 * SCALE, +ROUNDS, 6 * ROUNDS];
const [HOUR, DAY] = [3600, 86_400];

/** Every one is granted, and on average they hold about two thirds of the pool. */
function* bookings(days, gpus) {
  let seed = 1;
  const below = (limit) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  const now = Math.floor(Date.now() / 1000);
  const spacing = (days * DAY) / PROMISES;
  for (let number = 0; number < PROMISES; number++) {
    yield {
      op: number % 3 && !gpus ? 'reserve' : 'lease',
      pool: 'p',
      project: `project-${number % 3 ? below(100) : 100 + below(100)}`,
      name: `work-${number}`,
      [gpus ? 'gpus' : 'nodes']: 1 + below(8),
      start: now + HOUR + Math.floor(number * spacing),
      duration: Math.floor(SCALE * (gpus ? 2 : 1) * spacing * (30 + below(240))),
    };
  }
}

/** Runs in the page. Notes when each chart has first been drawn and put on the screen. */
function watchCharts() {
  window.drawn = {};
  new MutationObserver((changes) => {
    for (const { target } of changes) {
      setTimeout(() => (window.drawn[target.className] ??= performance.now()));
    }
  }).observe(document, { subtree: true, attributeFilter: ['data-drawn'] });
}

/** Runs in the page. The time from the next key to the frame after its answer. */
function watchAnswer() {
  const trial = document.querySelector('.trial');
  window.answer = new Promise((resolve) => {
    let pressed;
    addEventListener('keydown', (event) => (pressed = event.timeStamp), { once: true });
    const watch = new MutationObserver(() => {
      if (!pressed || trial.hasAttribute('aria-busy')) return;
      watch.disconnect();
      const refused = trial.querySelector('.notice.bad') !== null;
      requestAnimationFrame(() =>
        setTimeout(() => resolve({ refused, time: performance.now() - pressed })),
      );
    });
    watch.observe(trial, { attributeFilter: ['aria-busy'] });
  });
}

/** In milliseconds, to the nearest 10, with that of threads which have ended. */
function cpuTimeOf({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15);
  return 10 * (Number(user) + Number(system));
}

/** Returns a function that gives the CPU time of the server and the page's main thread since its last call. */
async function cpuMeter(page, site) {
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  let last = 0;
  return async () => {
    const { metrics } = await session.send('Performance.getMetrics');
    const before = last;
    last = 1000 * metrics.find(({ name }) => name === 'ThreadTime').value + cpuTimeOf(site.server);
    return last - before;
  };
}

function summary(samples, key) {
  const sorted = samples.map((sample) => Math.round(sample[key])).sort((a, b) => a - b);
  return `${sorted[sorted.length >> 1]} ms (slowest of ${sorted.length}: ${sorted.at(-1)})`;
}

/** Gives what `waiting` does, or else fails with what the page says is wrong. */
async function inTime(page, what, waiting) {
  const late = Symbol();
  const result = await Promise.race([waiting, sleep(1000 * TIMEOUT, late, { ref: false })]);
  if (result !== late) return result;
  const alerts = await Promise.race([
    page.getByRole('alert').allInnerTexts(),
    sleep(5000, ['nothing, for it is stuck'], { ref: false }),
  ]);
  const said = alerts.join('; ').replace(/\s+/g, ' ') || 'nothing';
  throw new Error(`no ${what} in ${TIMEOUT} s. The page says: ${said}`);
}

async function open(browser, site, token) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(`${site.url}/icon.svg`);
  await page.evaluate((token) => localStorage.setItem('earmark.token', token), token);
  await page.addInitScript(watchCharts);
  // A new window loads the browser's own controls, which is no part of the page's time.
  await page.waitForTimeout(3000);
  const cpu = await cpuMeter(page, site);
  await cpu();
  await page.goto(`${site.url}/#/pool/p?length=3d&spread=yes`);
  for (const [name, what] of Object.entries({ usage: 'first chart', gantt: 'Gantt chart' })) {
    const drawn = page.waitForFunction((name) => window.drawn[name], name, {
      polling: 200,
      timeout: 0,
    });
    await inTime(page, what, drawn);
  }
  return { page, load: { ...(await page.evaluate(() => window.drawn)), cpu: await cpu() } };
}

/** Sizes that fit and sizes that don't, by turns, at the pace of slow typing. */
async function timeAnswers(page, site, tooMany) {
  const answers = [];
  const count = page.getByLabel('How many');
  const cpu = await cpuMeter(page, site);
  for (let edit = 0; edit < EDITS; edit++) {
    await count.fill(String(edit % 2 ? SCALE * (tooMany + (edit % 9)) : 1 + (edit % 9)));
    await page.waitForTimeout(250);
    await page.evaluate(watchAnswer);
    await cpu();
    await page.keyboard.press('5');
    const answer = page.evaluate(() => window.answer);
    answers.push({ ...(await inTime(page, 'answer', answer)), cpu: await cpu() });
  }
  return answers;
}

async function measure(browser, pool, days) {
  const site = new Site({ program: PROGRAM });
  try {
    const [{ token }] = site.batch([
      { op: 'token.add', user: 'ann' },
      { op: 'project.set', project: 'lab', members: ['ann'] },
      // Naming whole nodes last places all the promises in one sweep, which is much quicker.
      { op: 'pool.add', pool: 'p', cores: 32, ...(pool.gpus ? pool : { nodes: NODES }) },
      ...bookings(days, pool.gpus),
      { op: 'pool.set', pool: 'p', nodes: pool.nodes },
    ]);
    await site.serve();
    const loads = [];
    let page;
    while (loads.length < LOADS) {
      await page?.close();
      const opened = await open(browser, site, token);
      page = opened.page;
      loads.push(opened.load);
    }
    const answers = await timeAnswers(page, site, pool.gpus ? 190 : 90);
    await page.close();
    const [yeses, refusals] = [false, true].map((no) =>
      answers.filter((one) => one.refused === no),
    );
    console.log(`nodes ${pool.nodes}, ${PROMISES} promises over ${days} days
  first chart  ${summary(loads, 'usage')}
  Gantt chart  ${summary(loads, 'gantt')}; CPU ${summary(loads, 'cpu')}
  a yes        ${summary(yeses, 'time')}; CPU ${summary(yeses, 'cpu')}
  a refusal    ${summary(refusals, 'time')}; CPU ${summary(refusals, 'cpu')}`);
  } finally {
    await site.remove();
  }
}

const browser = await chromium.launch(BROWSER);
const POOLS = {
  counted: { nodes: NODES },
  named: { nodes: `n[1-${NODES}]` },
  gpus: { nodes: `g[1-${256 * SCALE}]`, gpus: 8 },
};
for (const [kind, pool] of Object.entries(POOLS)) {
  for (const days of [365, 14]) {
    if (!`${kind},${days}`.startsWith(OPTIONS.only ?? '')) continue;
    await measure(browser, pool, days).catch((error) => {
      console.error(`${kind},${days} failed: ${error.message}`);
      process.exitCode = 1;
    });
  }
}
await browser.close();
