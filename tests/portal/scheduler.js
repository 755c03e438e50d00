#!/usr/bin/env node
/* A scheduler for `follow exec`: two nodes, a job on one, and reservations kept in a file. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const FILE = process.env.RESERVATIONS;
const reservations = existsSync(FILE) ? JSON.parse(readFileSync(FILE, 'utf8')) : {};

for await (const line of createInterface(process.stdin)) {
  const { verb, ...terms } = JSON.parse(line);
  if (verb === 'remove') delete reservations[terms.name];
  else if (verb !== 'observe')
    reservations[terms.name] = { ...terms, submit: `run --in ${terms.name}` };
  writeFileSync(FILE, JSON.stringify(reservations));
  const cluster = {
    cluster: 'bed',
    ahead: true,
    nodes: ['pc1', 'pc2'].map((name) => ({ name, cores: 4 })),
    jobs: [{ id: 'exp7', project: 'rival', user: 'cy', cores: { pc1: 4 } }],
    reservations: Object.values(reservations),
  };
  console.log(JSON.stringify({ ok: true, ...(verb === 'observe' ? cluster : {}) }));
}
