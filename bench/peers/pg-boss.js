// pg-boss is fastest with large batches, fetched without a pause while they are
// full.  Jobs that are inserted by SQL wait for its next poll.
'use strict';

const { PgBoss } = require('pg-boss');
const { run, fail } = require('./harness');

const CONNECTIONS = 10;
const OPTIONS = { batchSize: 10_000, burstWhenBatchFull: true, pollingIntervalSeconds: 0.5 };

run(async (pool, handle) => {
  const boss = new PgBoss({ max: 4 });
  boss.on('error', fail);
  await boss.start();
  await boss.createQueue('insert');
  await boss.work('insert', OPTIONS, (batch) => {
    const next = batch.values();
    const lane = async () => {
      for (const job of next) await handle(job.data);
    };
    return Promise.all(Array.from({ length: CONNECTIONS }, lane));
  });
  return () => boss.stop({ graceful: false });
}, CONNECTIONS);
