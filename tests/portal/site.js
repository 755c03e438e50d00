/* A throwaway server on a scratch database, and the browser to visit it with. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const BUILD = process.env.EARMARK_TEST_BUILD ?? 'build-test';

export const programPath = (name) =>
  execFileSync('sh', ['-c', 'PATH=$PATH:/usr/sbin command -v "$0"', name], {
    encoding: 'utf8',
  }).trim();

export const BROWSER = {
  executablePath: process.env.CHROMIUM ?? programPath('chromium-headless-shell'),
  args: ['--disable-gpu', '--disable-quic'],
};

export class Site {
  folder = mkdtempSync(join(tmpdir(), 'earmark-portal-'));
  server = null;

  /** With a `now`, the clock stands still there. */
  constructor({ program = join(ROOT, BUILD, 'earmark'), now, zone = 'UTC' } = {}) {
    this.program = program;
    this.now = now;
    this.env = { ...process.env, TZ: zone };
    this.words = ['--db', join(this.folder, 'site.db'), ...(now ? ['--now', now] : [])];
  }

  /** Straight to the database, as an admin. Throws unless each request is granted. */
  batch(requests) {
    const input =
      typeof requests === 'string'
        ? requests
        : requests.map((one) => JSON.stringify(one)).join('\n');
    const options = { input, env: this.env, encoding: 'utf8', stdio: 'pipe', maxBuffer: Infinity };
    try {
      return execFileSync(this.program, [...this.words, 'batch'], options)
        .trim()
        .split('\n')
        .map(JSON.parse);
    } catch (error) {
      throw new Error(error.stdout?.replace(/^{"ok":true.*\n/gm, '') || error.message);
    }
  }

  /** The site of `scripts/demo --serve`. */
  addExamples() {
    const now = String(Math.floor((this.now ? Date.parse(this.now) : Date.now()) / 1000));
    this.batch(
      execFileSync(join(ROOT, 'scripts/example-site'), [now], { env: this.env, encoding: 'utf8' }),
    );
  }

  /** After a stop, it comes back at the same address. */
  async serve(...options) {
    const listen = this.url ? new URL(this.url).host : '127.0.0.1:0';
    const words = [
      ...this.words,
      'serve',
      '--listen',
      listen,
      ...(this.now ? ['--test-clock'] : []),
      ...options,
    ];
    const stdio = ['ignore', 'pipe', openSync(join(this.folder, 'log'), 'w')];
    this.server = spawn(this.program, words, { env: this.env, stdio });
    this.exit = once(this.server, 'exit');
    for await (const line of createInterface(this.server.stdout)) {
      this.url = line.split(' ').at(-1);
      return;
    }
    throw new Error(this.log());
  }

  log() {
    return readFileSync(join(this.folder, 'log'), 'utf8');
  }

  async stop() {
    if (!this.server) return;
    this.server.kill();
    this.server = null;
    const [status] = await this.exit;
    if (status !== 0)
      throw new Error(`the server exited with ${status}: ${this.log().slice(-4000)}`);
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }
}
