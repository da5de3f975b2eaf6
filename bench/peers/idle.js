// Usage: node idle.js WORKERS
//
// Runs so many workers, for which there are no jobs, until SIGTERM.
'use strict';

const { Worker } = require('../../clients/node');

process.setMaxListeners(0);
for (let i = 0; i < Number(process.argv[2]); i++) new Worker().handle('none', () => {}).run();
