// What the queues' programs share.  Usage: node PEER.js JOBS
//
// Prints "ready" once the workers listen, runs that many jobs, prints their
// rate and exits.  The PG* variables name the database.  With HANDLER=nothing,
// the handler inserts no row.
'use strict';

const { Pool } = require('pg');

const INSERT = { name: 'insert', text: 'INSERT INTO sink(n) VALUES ($1)' };
const INSERTS = process.env.HANDLER !== 'nothing';
const HANG_LIMIT_MS = 180_000;

const micros = () => Math.round((performance.timeOrigin + performance.now()) * 1000);

function fail(error) {
  console.error(error);
  process.exit(1);
}

// startWorkers(pool, handle) resolves to a function that stops them.
async function run(startWorkers, connections) {
  const jobs = Number(process.argv[2]);
  const pool = new Pool({ max: connections });
  pool.on('error', fail);
  pool.on('connect', (client) => client.on('error', fail));
  setTimeout(fail, HANG_LIMIT_MS, 'timed out');

  // The first fifth is not timed: connections open and the JIT compiler warms up.
  const untimed = Math.ceil(jobs / 5);
  let done = 0;
  let began;
  let finish;
  const rate = new Promise((resolve) => (finish = resolve));

  // A payload has a number to insert, or the time at which it was sent.
  async function handle({ n, sent }) {
    if (INSERTS) await pool.query({ ...INSERT, values: [n ?? micros() - sent] });
    done++;
    if (done === untimed) began = micros();
    if (done === jobs) finish(((jobs - untimed) * 1e6) / (micros() - began));
  }

  const stop = await startWorkers(pool, handle);
  console.log('ready');
  console.log(jobs > 0 ? await rate : 0);
  await stop();
  process.exit(0);
}

module.exports = { run, fail };
