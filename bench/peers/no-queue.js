// The handler in a bare loop, which no queue can beat.  Tried: 4 to 48 lanes.
'use strict';

const { run } = require('./harness');

const LANES = 10;

run(async (pool, handle) => {
  const jobs = Number(process.argv[2]);
  let n = 0;
  const lane = async () => {
    while (n < jobs) await handle({ n: ++n });
  };
  const lanes = Promise.all(Array.from({ length: LANES }, lane));
  return () => lanes;
}, LANES);
