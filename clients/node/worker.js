// Runs asyncpool's jobs in Node.js.  index.d.ts describes the interface.
//
// A worker has three activities, each on a connection of its own: claiming,
// reporting outcomes, and renewing leases.  None keeps any state in its session,
// so a pooler may stand between it and the server.
'use strict';

const { setTimeout: sleep, setImmediate: nextTurn } = require('timers/promises');
const { Pool } = require('pg');
const { Claim } = require('./claim');

/** @import * as Api from './index' */
/** @import { PoolClient } from 'pg' */

const COMPLETE = 'SELECT asyncpool.complete($1::bigint[], $2::jsonb, $3::boolean)';
const FAIL = 'SELECT asyncpool.fail($1::bigint, $2::text, $3::text, $4::boolean)';
const RENEW = 'SELECT unnest(asyncpool.renew($1::bigint[], $2::interval)) AS token';
const RELEASE = 'SELECT asyncpool.release($1::bigint[], now() + $2::interval)';

const STALE = 'AP005';
const STATEMENT_TIMEOUT = '57014';
const RETRY_MS = 250;

// With this many jobs queued, successes wait that long for others to share their call.
const BUSY_JOBS = 250;
const LINGER_MS = 5;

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

/** When a lease that begins now runs out. @param {number} seconds */
const expiry = (seconds) => Math.ceil(performance.now() + seconds * 1000);

/** @param {Job[]} jobs */
const tokens = (jobs) => `{${jobs.map((job) => job.token).join()}}`;

/** @param {string[]} texts */
const textArray = (texts) =>
  `{${texts.map((text) => `"${text.replace(/["\\]/g, '\\$&')}"`).join()}}`;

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
  expires = 0;
  /** Its place among the jobs that the worker holds, or -1. */
  place = -1;

  /** @param {any[]} row of claim(), as text @param {Pool} pool */
  constructor(row, pool) {
    /** @type {string} */
    this.token = row[0];
    this.id = row[1];
    this.handler = row[2];
    this.payload = row[3] && JSON.parse(row[3]);
    this.attempt = Number(row[4]);
    this.meta = row[5] && JSON.parse(row[5]);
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
  /**
   * Every job whose lease is renewed.  A Map or a Set would keep ended jobs from the young
   * generation's collector, through the tables that it has outgrown.
   * @type {Job[]}
   */
  #held = [];
  /** Those yet to start, the next one last. @type {Job[]} */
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
    const control = { max: 4, idleTimeoutMillis: 0, query_timeout: limit, pipeline: false };
    this.#control = new Pool({ ...config, ...control });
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
        for (let idle = false; !this.#stopping; failures = 0)
          idle = await this.#claim(client, idle);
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

  /**
   * Claim what there is room for, and return whether there was less than that.
   * @param {PoolClient} client @param {boolean} idle wait for jobs first
   */
  async #claim(client, idle) {
    const { concurrency, prefetch, lease, pool = null } = this.#options;
    const names = textArray([...this.#handlers.keys()]);
    // A handler whose job is lost takes up its lane until it returns.
    const room = () => concurrency + prefetch - Math.max(this.#held.length, this.#lanes);

    await this.#until(() => this.#stopping || room() >= Math.max(1, prefetch / 2));
    if (this.#stopping) return false;

    // By halves, so that the server claims one while the handlers work on the other.
    let wanted = Math.min(room(), concurrency + Math.ceil(prefetch / 2));
    // Should we stall in a wait, what it claims is charged an attempt.  Only prefetch allows that.
    if (idle) wanted = prefetch > 0 ? Math.min(wanted, concurrency) : 0;

    /** @type {Job[]} */
    const jobs = [];
    const claimed = await new Promise((resolve, reject) => {
      this.#interrupt = () => idle && resolve(false);
      client.query(
        new Claim(
          idle ? [names, interval(lease / 3), pool] : null,
          wanted > 0 ? [names, String(wanted), interval(lease), pool] : null,
          (row) => jobs.push(new Job(row, this.#transactions)),
          (error) => {
            if (!error || (idle && error.code === STATEMENT_TIMEOUT)) resolve(!error);
            else reject(error);
          },
        ),
      );
    });
    if (claimed) this.#take(jobs);
    return jobs.length < wanted;
  }

  /** @param {Job[]} jobs */
  #take(jobs) {
    const { concurrency, lease } = this.#options;
    const expires = expiry(lease);

    for (const job of jobs) {
      job.expires = expires;
      job.place = this.#held.push(job) - 1;
    }
    this.#queue = jobs.reverse().concat(this.#queue);
    while (this.#queue.length > 0 && this.#lanes < concurrency && !this.#stopping) this.#lane();
  }

  /** Run queued jobs one after another, and see to their outcomes. */
  async #lane() {
    this.#lanes++;
    for (let job; !this.#stopping && (job = this.#queue.pop());) {
      if (job.lost) continue;
      try {
        job.state = 'running';
        const result = await this.#handlers.get(job.handler)?.(job);
        job.state = 'ended';
        if (result != null) job.result = JSON.stringify(result);
        if (job.client) await this.#commit(job, await job.client);
        else if (!job.lost && this.#succeeded.push(job) === 1) this.#completeSoon();
      } catch (error) {
        job.state = 'ended';
        await this.#rollBack(job);
        await this.#fail(job, error);
      }
    }
    this.#lanes--;
    this.#wake();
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

  /** Jobs that end while one call is under way share the next. */
  async #completeSoon() {
    if (this.#completing) return;
    this.#completing = true;
    await nextTurn();
    while (this.#succeeded.length > 0) {
      if (this.#queue.length >= BUSY_JOBS) await sleep(LINGER_MS);
      await this.#complete(this.#succeeded.splice(0));
    }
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
    for (const job of jobs) {
      if (job.place < 0) continue;
      const last = /** @type {Job} */ (this.#held.pop());
      if (last !== job) this.#held[(last.place = job.place)] = last;
      job.place = -1;
    }
    this.#wake();
  }

  /** @param {Job[]} jobs */
  #lose(jobs) {
    for (const job of jobs) if (job.place >= 0) job.lose();
    this.#forget(jobs);
  }

  async #renew() {
    const { lease, onError } = this.#options;
    const jobs = [...this.#held];

    if (jobs.length === 0) return;
    try {
      const { rows } = await this.#control.query(RENEW, [tokens(jobs), interval(lease)]);
      const stale = new Set(rows.map((row) => String(row.token)));
      const expires = expiry(lease);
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
    await this.#until(() => this.#closing || this.#held.length === 0);
    clearTimeout(timer);
    this.#closing = true;

    const abandoned = this.#held.filter((job) => job.state === 'running');
    for (const job of abandoned) job.lose();
    await this.#release(abandoned);
    await this.#until(() => this.#held.length === 0);
  }
}

module.exports = { Worker, NoRetry, Snooze };
