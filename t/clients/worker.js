// A worker for t/530_workers.pl; worker.py is its twin.
//
// Usage: node worker.js URL HANDLER OPTIONS
//
// The payload of a job tells the one handler what to do.
'use strict';

const { existsSync } = require('fs');
const { setTimeout: sleep } = require('timers/promises');
const { NoRetry, Snooze, Worker } = require('../../clients/node');

const [connection, name, options] = process.argv.slice(2);

async function obey(job) {
  const orders = job.payload;

  if (orders.write) {
    const db = await job.transaction();
    await db.query('INSERT INTO effect VALUES ($1, $2)', [job.id, process.pid]);
  }
  console.log(`started ${job.id}`);
  while (orders.until && job.attempt === 1 && !existsSync(orders.until)) {
    if (!orders.deaf && job.signal.aborted) {
      console.log(`canceled ${job.id}`);
      break;
    }
    await sleep(20);
  }
  if (orders.then === 'die') process.kill(process.pid, 'SIGKILL');
  if (orders.then === 'throw') throw new Error('bad luck');
  if (orders.then === 'refuse') throw new NoRetry('never');
  if (orders.then === 'snooze') throw new Snooze(3600);
  return orders.then === 'garble' ? '\0' : orders.result;
}

new Worker({ connection, ...JSON.parse(options) }).handle(name, obey).run();
