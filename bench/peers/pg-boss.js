// pg-boss polls, at most twice a second for each worker, so a batch must be
// large enough to keep the worker busy until its next poll.
'use strict';

const PgBoss = require('pg-boss');
const { run, fail } = require('./harness');

const CONNECTIONS = 10;
const OPTIONS = { batchSize: 10_000, pollingIntervalSeconds: 0.5, priority: false };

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
