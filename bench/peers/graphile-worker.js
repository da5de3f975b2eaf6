// https://worker.graphile.org/docs/performance describes these settings.
//
// Tried for the rate: 4 to 100 concurrentJobs, a localQueue of 500 to 5,000, and
// a completeJobBatchDelay of 0 to 250.  Tried for latency, which is measured with
// LATENCY set: 1 to 24 concurrentJobs, with and without each kind of batching.
'use strict';

const graphile = require('graphile-worker');
const { run } = require('./harness');

const worker = {
  maxPoolSize: 11,
  failJobBatchDelay: 0,
  ...(process.env.LATENCY
    ? { concurrentJobs: 1, completeJobBatchDelay: 0 }
    : { concurrentJobs: 10, completeJobBatchDelay: 250, localQueue: { size: 2000 } }),
};

run(async (pgPool, handle) => {
  const runner = await graphile.run({
    pgPool,
    preset: { worker },
    taskList: { insert: handle },
    logger: new graphile.Logger(() => () => {}),
  });
  return () => runner.stop();
}, worker.maxPoolSize);
