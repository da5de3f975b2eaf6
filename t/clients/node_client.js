// Uses asyncpool through node-postgres, and prints what it saw as JSON.
//
// Usage: node node_client.js URL DIRECT_URL
//
// The first may lead to a pooler; LISTEN goes through the second.
// node-postgres sends every parameter untyped, returns a bigint as a string,
// and writes an array as an SQL array, so JSON arrays need JSON.stringify().
'use strict';

const { once } = require('events');
const { Client } = require('pg');

const [db, listener] = process.argv.slice(2).map((url) => new Client(url));

async function value(text, ...values) {
  return (await db.query({ text, values, rowMode: 'array' })).rows[0][0];
}

async function failure(text, ...values) {
  try {
    await db.query(text, values);
  } catch (error) {
    return error;
  }
  throw new Error(`no error from ${text}`);
}

async function transaction(ending, work) {
  await db.query('BEGIN');
  const outcome = await work();
  await db.query(ending);
  return outcome;
}

const spawn = (command) => value('SELECT asyncpool.spawn($1)', command);
const result = (job) => value('SELECT asyncpool.result_json($1)', job);

const cases = {
  async transactions() {
    const insert = "SELECT asyncpool.schedule('INSERT INTO sink VALUES ($1)', args => $1)";
    await transaction('ROLLBACK', () => value(insert, 'rolled back'));
    const job = await transaction('COMMIT', () => value(insert, 'committed'));
    await value('SELECT asyncpool.wait($1)', job);
    return value('SELECT array_agg(note) FROM sink');
  },

  async json_arguments() {
    return result(
      await value(
        'SELECT asyncpool.schedule($1, args_json => $2)',
        'SELECT $1 + 1 AS number, upper($2) AS text, $3::date + 1 AS day, $4::int AS nothing',
        JSON.stringify([41, "it's", '2024-02-28', null]),
      ),
    );
  },

  async row_arguments() {
    return result(
      await value(
        'SELECT asyncpool.spawn($1, args => ROW($2::int, $3::bytea))',
        "SELECT $1 * 2 AS number, encode($2, 'hex') AS bytes",
        21,
        Buffer.from([0, 255]),
      ),
    );
  },

  async options() {
    return result(
      await value(
        `SELECT asyncpool.schedule($1, name => $2, priority => $3, timeout => $4,
                                 depends_on => $5, settings => $6, pool => $7)`,
        "SELECT asyncpool.current_priority() AS priority, current_setting('work_mem') AS work_mem",
        'with options',
        7,
        '5 min',
        [],
        { work_mem: '9MB' },
        null,
      ),
    );
  },

  async ids() {
    const jobs = [await value("SELECT asyncpool.schedule('SELECT 1')"), await spawn('SELECT 2')];
    const outcomes = [];
    // Ids are below 2^53, so they survive as numbers.
    for (const form of [jobs[0], Number(jobs[1]), jobs, jobs.map(Number), []]) {
      outcomes.push(await value('SELECT asyncpool.wait($1)', form));
    }
    return outcomes;
  },

  async control() {
    const job = await value(
      "SELECT asyncpool.schedule('SELECT 1', run_at => $1)",
      new Date('2999-01-01'),
    );
    return [
      await value('SELECT asyncpool.wait($1, timeout => $2)', job, '10 ms'),
      await value('SELECT asyncpool.prioritize($1, $2)', job, 5),
      await value('SELECT asyncpool.cancel($1)', [job]),
      await value('SELECT asyncpool.status($1)', job),
      await value('SELECT asyncpool.remove($1)', job),
    ];
  },

  async graph() {
    const { rows } = await db.query('SELECT * FROM asyncpool.schedule_graph($1)', [
      JSON.stringify([
        { name: 'a', command: 'SELECT $1::int AS n', args: [20] },
        {
          name: 'b',
          depends_on: ['a'],
          command: "SELECT n + 1 AS n FROM asyncpool.result(asyncpool.dependency('a')) AS (n int)",
        },
      ]),
    ]);
    await db.query('CALL asyncpool.watch($1)', [rows.map((row) => row.id)]);
    return value(
      'SELECT * FROM asyncpool.result($1) AS (n int)',
      rows.find((row) => row.name === 'b').id,
    );
  },

  async errors() {
    const job = await spawn(
      "DO $$BEGIN RAISE 'no stock' USING ERRCODE = 'ZZ001', HINT = 'Reorder.'; END$$",
    );
    const raised = await failure('SELECT asyncpool.wait($1)', job);
    const inBlock = await transaction('ROLLBACK', () => failure('CALL asyncpool.watch($1)', job));
    return [raised.code, raised.message, raised.hint, inBlock.code];
  },

  async notifications() {
    await listener.query('LISTEN job_done');
    const statuses = [];
    for (const command of ['SELECT 1', 'SELECT 1/0']) {
      const received = once(listener, 'notification');
      const job = await value('SELECT asyncpool.schedule($1, notify => $2)', command, 'job_done');
      const payload = JSON.parse((await received)[0].payload);
      statuses.push(payload.id === Number(job) ? payload.status : payload);
    }
    return statuses;
  },
};

async function main() {
  const seen = {};
  await Promise.all([db.connect(), listener.connect()]);
  for (const [name, run] of Object.entries(cases)) {
    seen[name] = await run();
  }
  await Promise.all([db.end(), listener.end()]);
  console.log(JSON.stringify(seen));
}

main();
