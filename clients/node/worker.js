// Runs asyncpool's jobs in Node.js.  index.d.ts describes the interface.
//
// A worker has three activities, each on a connection of its own: claiming,
// reporting outcomes, and renewing leases.  None keeps any state in its session,
// so a pooler may stand between it and the server.
'use strict';

const { setTimeout: sleep, setImmediate: nextTurn } = require('timers/promises');
const { Pool } = require('pg');

/** @import * as Api from './index' */
/** @import { PoolClient } from 'pg' */

const CLAIM = 'SELECT * FROM asyncpool.claim($1::text[], $2::integer, $3::interval, $4::text)';
const AWAIT = 'CALL asyncpool.await_jobs($1::text[], $2::interval, $3::text)';
const COMPLETE = 'SELECT asyncpool.complete($1::bigint[], $2::jsonb, $3::boolean)';
const FAIL = 'SELECT asyncpool.fail($1::bigint, $2::text, $3::text, $4::boolean)';
const RENEW = 'SELECT unnest(asyncpool.renew($1::bigint[], $2::interval)) AS token';
const RELEASE = 'SELECT asyncpool.release($1::bigint[], now() + $2::interval)';

const STALE = 'AP005';
const STATEMENT_TIMEOUT = '57014';
const RETRY_MS = 250;

class NoRetry extends Error {}

class Snooze extends Error {
  /** @param {number} seconds */
  constructor(seconds) {
    super(`snoozed for ${seconds} s`);
    if (!Number.isFinite(seconds)) throw new RangeError('seconds must be a number');
    this.seconds = seconds;
  }
}

/** Whether a statement may succeed on another connection. @param {any} error */
const isTransient = (error) => !error.severity || /^(08|25006|40|53|57)/.test(error.code);

/** @param {number} seconds */
const interval = (seconds) => `${seconds.toFixed(3)} s`;

/** @param {Job[]} jobs */
const tokens = (jobs) => `{${jobs.map((job) => job.token).join()}}`;

/** Text as PostgreSQL can store it. @param {unknown} text */
const storable = (text) => String(text).replaceAll('\0', '');

/** @implements {Api.Job} */
class Job {
  #pool;
  /** @type {AbortController | undefined} */
  #controller;
  /** @type {Promise<PoolClient> | undefined} */
  client;
  /** @type {string | undefined} */
  result;
  /** @type {'claimed' | 'running' | 'ended'} */
  state = 'claimed';
  lost = false;

  /** @param {any} row @param {number} expires @param {Pool} pool */
  constructor(row, expires, pool) {
    /** @type {string} */
    this.token = String(row.token);
    this.id = String(row.id);
    this.handler = row.handler;
    this.payload = row.payload;
    this.attempt = row.attempt;
    this.meta = row.meta;
    this.expires = expires;
    this.#pool = pool;
  }

  // Made on demand, since it costs more than all the rest of a job.
  get signal() {
    this.#controller ??= new AbortController();
    if (this.lost) this.#controller.abort();
    return this.#controller.signal;
  }

  async transaction() {
    if (this.state !== 'running') throw new Error('the handler has already returned');
    return (this.client ??= this.#begin());
  }

  async #begin() {
    const client = await this.#pool.connect();
    try {
      await client.query('BEGIN');
    } catch (error) {
      client.release(true);
      throw error;
    }
    return client;
  }

  lose() {
    this.lost = true;
    this.#controller?.abort();
  }
}

/** @implements {Api.Worker} */
class Worker {
  #options;
  #control;
  #transactions;
  /** @type {Map<string, Api.Handler>} */
  #handlers = new Map();
  /** Every job whose lease is renewed, by token. @type {Map<string, Job>} */
  #held = new Map();
  /** Those yet to start. @type {Job[]} */
  #queue = [];
  /** Those that have succeeded, for the next call of complete(). @type {Job[]} */
  #succeeded = [];
  #lanes = 0;
  #completing = false;
  #started = false;
  #stopping = false;
  #closing = false;
  /** Wakes run() from whatever it waits for. */
  #wake = () => {};
  #interrupt = () => {};

  /** @param {Api.Options} options */
  constructor({
    connection = {},
    concurrency = 10,
    prefetch = 0,
    lease = 30,
    grace = 5,
    pool,
    signals = ['SIGTERM', 'SIGINT'],
    onError = (error, job) => console.error(`asyncpool${job ? ` job ${job.id}` : ''}:`, error),
  } = {}) {
    if (!(Number.isInteger(concurrency) && concurrency > 0 && lease > 0))
      throw new RangeError('concurrency must be a whole number, and it and lease above zero');
    if (!(Number.isInteger(prefetch) && prefetch >= 0 && grace >= 0))
      throw new RangeError('prefetch must be a whole number, and neither it nor grace negative');
    this.#options = { concurrency, prefetch, lease, grace, pool, signals, onError };

    // The time limits find a server that has vanished without closing its connections.
    const limit = Math.max(lease, 10) * 1000;
    const config = {
      keepAlive: true,
      connectionTimeoutMillis: limit,
      ...(typeof connection === 'string' ? { connectionString: connection } : connection),
    };
    this.#control = new Pool({ ...config, max: 4, idleTimeoutMillis: 0, query_timeout: limit });
    this.#transactions = new Pool({ ...config, max: concurrency });
    for (const connections of [this.#control, this.#transactions]) {
      // A broken connection shows in the next query, if there is one.
      connections.on('error', () => {});
      connections.on('connect', (client) => client.on('error', () => {}));
    }
  }

  /** @param {string} name @param {Api.Handler} handler */
  handle(name, handler) {
    if (this.#started) throw new Error('handlers must be registered before run()');
    if (this.#handlers.has(name)) throw new Error(`handler "${name}" is already registered`);
    this.#handlers.set(name, handler);
    return this;
  }

  stop() {
    this.#stopping = true;
    this.#interrupt();
    this.#wake();
  }

  async run() {
    if (this.#started) throw new Error('a worker runs only once');
    if (this.#handlers.size === 0) throw new Error('no handler is registered');
    this.#started = true;

    const { signals, lease } = this.#options;
    const stop = () => this.stop();
    let renewing = false;
    const heartbeat = setInterval(
      async () => {
        if (renewing) return;
        renewing = true;
        await this.#renew();
        renewing = false;
      },
      (lease * 1000) / 3,
    );

    for (const signal of signals) process.once(signal, stop);
    try {
      await this.#claimUntilStopped();
    } finally {
      this.#stopping = true;
      await this.#windDown();
      clearInterval(heartbeat);
      for (const signal of signals) process.off(signal, stop);
      // This one ends only when abandoned handlers do.
      void this.#transactions.end();
      await this.#control.end();
    }
  }

  /** @param {() => boolean} condition */
  async #until(condition) {
    while (!condition()) await new Promise((resolve) => (this.#wake = () => resolve(null)));
  }

  async #claimUntilStopped() {
    let failures = 0;

    while (!this.#stopping) {
      /** @type {PoolClient | undefined} */
      let client;
      try {
        client = await this.#control.connect();
        while (!this.#stopping) {
          await this.#claim(client);
          failures = 0;
        }
      } catch (/** @type {any} */ error) {
        if (this.#stopping) break;
        if (/^(22|3F|42)/.test(error.code)) throw error;
        if (failures++ === 0) this.#options.onError(error);
      } finally {
        client?.release(true);
      }
      if (!this.#stopping) await sleep(RETRY_MS * Math.min(failures, 4));
    }
  }

  /** Claim what there is room for, then wait for more. @param {PoolClient} client */
  async #claim(client) {
    const { concurrency, prefetch, lease, pool } = this.#options;
    const names = [...this.#handlers.keys()];
    // A handler whose job is lost takes up its lane until it returns.
    const room = () => concurrency + prefetch - Math.max(this.#held.size, this.#lanes);

    await this.#until(() => this.#stopping || room() >= Math.max(1, prefetch / 2));
    if (this.#stopping) return;

    // By halves, so that the server claims one while the handlers work on the other.
    const wanted = Math.min(room(), concurrency + Math.ceil(prefetch / 2));
    const { rows } = await client.query(CLAIM, [names, wanted, interval(lease), pool]);
    const expires = performance.now() + lease * 1000;
    for (const row of rows) {
      const job = new Job(row, expires, this.#transactions);
      this.#held.set(job.token, job);
      this.#queue.push(job);
    }
    while (this.#queue.length > 0 && this.#lanes < concurrency && !this.#stopping) this.#lane();
    if (rows.length === wanted || this.#stopping) return;

    await new Promise((resolve, reject) => {
      this.#interrupt = () => resolve(null);
      client
        .query(AWAIT, [names, interval(lease / 3), pool])
        .then(resolve, (error) => (error.code === STATEMENT_TIMEOUT ? resolve : reject)(error));
    });
  }

  /** Run queued jobs, one after another. */
  async #lane() {
    this.#lanes++;
    for (let job; !this.#stopping && (job = this.#queue.shift());) {
      if (!job.lost) await this.#perform(job);
    }
    this.#lanes--;
    this.#wake();
  }

  /** Run the handler, and see to the outcome. @param {Job} job */
  async #perform(job) {
    try {
      job.state = 'running';
      try {
        job.result = JSON.stringify((await this.#handlers.get(job.handler)?.(job)) ?? undefined);
      } finally {
        job.state = 'ended';
      }
      if (job.client) await this.#commit(job, await job.client);
      else if (!job.lost) this.#completeSoon(job);
    } catch (error) {
      await this.#rollBack(job);
      await this.#fail(job, error);
    }
  }

  /** @param {Job} job @param {PoolClient} client */
  async #commit(job, client) {
    if (job.lost) return this.#rollBack(job);
    await client.query(COMPLETE, [tokens([job]), job.result && `[${job.result}]`, true]);
    await client.query('COMMIT');
    client.release();
    this.#forget([job]);
  }

  /** @param {Job} job */
  async #rollBack(job) {
    const client = await job.client?.catch(() => undefined);
    await client?.query('ROLLBACK').then(() => client.release(), client.release);
  }

  /** @param {Job} job @param {any} error */
  async #fail(job, error) {
    if (job.lost || error?.code === STALE) return this.#forget([job]);
    if (error instanceof Snooze) return this.#release([job], interval(error.seconds));

    this.#options.onError(error, job);
    const message = storable(error?.message || error);
    const values = [job.token, message, storable(error?.stack ?? ''), !(error instanceof NoRetry)];
    await this.#report([job], FAIL, values).catch(this.#options.onError);
    this.#forget([job]);
  }

  /** @param {Job[]} jobs @param {string | null} delay */
  async #release(jobs, delay = null) {
    if (jobs.length === 0) return;
    await this.#report(jobs, RELEASE, [tokens(jobs), delay]).catch(this.#options.onError);
    this.#forget(jobs);
  }

  /** Jobs that end while one call is under way share the next. @param {Job} job */
  async #completeSoon(job) {
    this.#succeeded.push(job);
    if (this.#completing) return;
    this.#completing = true;
    await nextTurn();
    while (this.#succeeded.length > 0) await this.#complete(this.#succeeded.splice(0));
    this.#completing = false;
  }

  /** @param {Job[]} jobs */
  async #complete(jobs) {
    const results = jobs.some((job) => job.result)
      ? `[${jobs.map((job) => job.result ?? 'null').join()}]`
      : null;
    try {
      await this.#report(jobs, COMPLETE, [tokens(jobs), results, false]);
      this.#forget(jobs);
    } catch (error) {
      // A result that the server refuses must fail only its own job.
      if (jobs.length === 1) await this.#fail(jobs[0], error);
      else for (const job of jobs) await this.#complete([job]);
    }
  }

  /**
   * Send an outcome until it arrives or no longer matters.  A repeat is harmless, since its
   * tokens are stale.
   * @param {Job[]} jobs @param {string} text @param {unknown[]} values
   */
  async #report(jobs, text, values) {
    for (;;) {
      try {
        return void (await this.#control.query(text, values));
      } catch (/** @type {any} */ error) {
        if (error.code === STALE) return;
        if (!isTransient(error)) throw error;
        if (this.#closing || jobs.every((job) => job.lost)) return this.#options.onError(error);
      }
      await sleep(RETRY_MS);
    }
  }

  /** @param {Job[]} jobs */
  #forget(jobs) {
    for (const job of jobs) this.#held.delete(job.token);
    this.#wake();
  }

  /** @param {Job[]} jobs */
  #lose(jobs) {
    for (const job of jobs) if (this.#held.has(job.token)) job.lose();
    this.#forget(jobs);
  }

  async #renew() {
    const { lease, onError } = this.#options;
    const jobs = [...this.#held.values()];

    if (jobs.length === 0) return;
    try {
      const { rows } = await this.#control.query(RENEW, [tokens(jobs), interval(lease)]);
      const stale = new Set(rows.map((row) => String(row.token)));
      const expires = performance.now() + lease * 1000;
      for (const job of jobs) job.expires = expires;
      this.#lose(jobs.filter((job) => stale.has(job.token)));
    } catch (error) {
      onError(error);
      // Cut off from the server, a worker goes by its own clock.
      this.#lose(jobs.filter((job) => job.expires < performance.now()));
    }
  }

  /** Release the jobs that have not started, and after the grace those that have not ended. */
  async #windDown() {
    const timer = setTimeout(() => {
      this.#closing = true;
      this.#wake();
    }, this.#options.grace * 1000);

    await this.#release(this.#queue.splice(0));
    await this.#until(() => this.#closing || this.#held.size === 0);
    clearTimeout(timer);
    this.#closing = true;

    const abandoned = [...this.#held.values()].filter((job) => job.state === 'running');
    for (const job of abandoned) job.lose();
    await this.#release(abandoned);
    await this.#until(() => this.#held.size === 0);
  }
}

module.exports = { Worker, NoRetry, Snooze };
