// Our own library, with as many handlers at once as graphile-worker is given.
'use strict';

const { Worker } = require('../../clients/node');
const { run, fail } = require('./harness');

const OPTIONS = { concurrency: 24, prefetch: 2000 };

run(async (pool, handle) => {
  const worker = new Worker({ ...OPTIONS, onError: fail });
  const stopped = worker.handle('insert', (job) => handle(job.payload)).run();
  return () => {
    worker.stop();
    return stopped;
  };
}, OPTIONS.concurrency + 1);
