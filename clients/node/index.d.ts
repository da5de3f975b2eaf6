import type { ClientBase, PoolConfig } from 'pg';

/** One attempt at a job. */
export interface Job<Payload = any> {
  /** The same in every attempt, so it serves as an idempotency key. */
  readonly id: string;
  readonly handler: string;
  readonly payload: Payload;
  /** Counts from 1. */
  readonly attempt: number;
  readonly meta: any;
  /** Aborted once the job is no longer this worker's. What the handler does next is ignored. */
  readonly signal: AbortSignal;
  /**
   * The connection on which the job will complete, inside a transaction. What the handler writes
   * there happens exactly once. The worker commits or rolls back; the handler must not.
   */
  transaction(): Promise<ClientBase>;
}

/** What it returns is the job's result, as JSON. If it throws, the attempt fails. */
export type Handler<Payload = any> = (job: Job<Payload>) => unknown;

export interface Options {
  /** A URL, or node-postgres's settings. The default is the PG* variables. */
  connection?: string | PoolConfig;
  /** How many handlers run at once; 10. */
  concurrency?: number;
  /** How many more jobs to claim ahead; 0. */
  prefetch?: number;
  /** Seconds after which a silent worker loses its jobs; 30. */
  lease?: number;
  /** Seconds that running handlers have to finish when the worker stops; 5. */
  grace?: number;
  /** Claim only from this asyncpool pool. */
  pool?: string;
  /** The signals that stop the worker; SIGTERM and SIGINT. */
  signals?: NodeJS.Signals[];
  /** Told of failed handlers and lost connections; the default prints them. */
  onError?: (error: unknown, job?: Job) => void;
}

export class Worker {
  constructor(options?: Options);
  /** Registers a handler, before run(). */
  handle<Payload = any>(name: string, handler: Handler<Payload>): this;
  /** Works until stopped. Rejects if the server refuses the claim itself, as for lack of rights. */
  run(): Promise<void>;
  /** Makes run() finish or release its jobs, and resolve. */
  stop(): void;
}

/** Thrown by a handler to fail its job for good. */
export class NoRetry extends Error {}

/** Thrown by a handler to have its job run again later, spending no attempt. */
export class Snooze extends Error {
  constructor(seconds: number);
  readonly seconds: number;
}
