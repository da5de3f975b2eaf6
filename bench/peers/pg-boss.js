// pg-boss is fastest with large batches, fetched without a pause while they are
// full, and it starts a job soonest when it listens for notifications.
//
// Tried: batches of 2,000 to 10,000, a localConcurrency of 1 to 4, 10 and 24
// handlers at once, and a partition for the queue.
'use strict';

const { PgBoss } = require('pg-boss');
const { run, fail } = require('./harness');

const CONNECTIONS = 10;
const OPTIONS = {
  batchSize: 2000,
  localConcurrency: 2,
  burstWhenBatchFull: true,
  pollingIntervalSeconds: 0.5,
  notifyPollingIntervalSeconds: 0.5,
};

run(async (pool, handle) => {
  const boss = new PgBoss({ max: 4, useListenNotify: true });
  boss.on('error', fail);
  await boss.start();
  await boss.createQueue('insert', { notify: true });
  await boss.work('insert', OPTIONS, (batch) => {
    const next = batch.values();
    const lane = async () => {
      for (const job of next) await handle(job.data);
    };
    return Promise.all(Array.from({ length: CONNECTIONS }, lane));
  });
  return () => boss.stop({ graceful: false });
}, CONNECTIONS);
