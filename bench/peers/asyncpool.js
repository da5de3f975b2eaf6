// Our own library.  Tried, for both handlers: a concurrency from 4 to 48, and a
// prefetch from 500 to 16,000.  With DEFAULTS set, it is given no options.
'use strict';

const { Worker } = require('../../clients/node');
const { run, fail } = require('./harness');

const OPTIONS = process.env.DEFAULTS ? {} : { concurrency: 10, prefetch: 8000 };

run(async (pool, handle) => {
  const worker = new Worker({ ...OPTIONS, onError: fail });
  const stopped = worker.handle('insert', (job) => handle(job.payload)).run();
  return () => {
    worker.stop();
    return stopped;
  };
}, 10);
