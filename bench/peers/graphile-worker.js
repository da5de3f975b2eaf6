// The settings are those of https://worker.graphile.org/docs/performance.
'use strict';

const graphile = require('graphile-worker');
const { run } = require('./harness');

const worker = {
  concurrentJobs: 24,
  maxPoolSize: 25,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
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
