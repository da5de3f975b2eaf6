// Waits for jobs, claims them, or does both in one round trip.
//
// This is one of node-postgres's custom queries.  An ordinary query cannot send
// two statements at once, and makes an object of each row at some cost.
//
// A claim that follows a wait commits only when we answer its rows with a Sync.
// So closing the connection ends a wait, and never strands a job.
'use strict';

const AWAIT = 'CALL asyncpool.await_jobs($1::text[], $2::interval, $3::text)';
const CLAIM = `SELECT token, id, handler, payload, attempt, meta
               FROM asyncpool.claim($1::text[], $2::integer, $3::interval, $4::text)`;

/** A statement's parameters, or null to leave it out. @typedef {(string | null)[] | null} Values */

class Claim {
  #wait;
  #claim;
  #receive;
  #synced = false;

  /**
   * @param {Values} wait @param {Values} claim
   * @param {(row: any[]) => void} receive is given each row, as text
   * @param {(error?: any) => void} callback is called at the end, perhaps more than once
   */
  constructor(wait, claim, receive, callback) {
    this.#wait = wait;
    this.#claim = claim;
    this.#receive = receive;
    this.callback = callback;
  }

  /** @param {any} connection */
  submit(connection) {
    connection.stream.cork();
    if (this.#wait) {
      connection.parse({ text: AWAIT });
      connection.bind({ values: this.#wait });
    }
    // The server parses the claim before it waits, and not while a job does.
    if (this.#claim) connection.parse({ text: CLAIM });
    if (this.#wait) connection.execute({});
    if (this.#claim) {
      connection.bind({ values: this.#claim });
      connection.execute({});
    }
    if (this.#wait && this.#claim) {
      // Closing the portal gives up its snapshot, in case we are slow to answer.
      connection.close({ type: 'P' });
      connection.flush();
    } else this.#sync(connection);
    connection.stream.uncork();
  }

  /** @param {any} connection */
  #sync(connection) {
    if (!this.#synced) connection.sync();
    this.#synced = true;
  }

  /** @param {{ fields: any[] }} message */
  handleDataRow(message) {
    this.#receive(message.fields);
  }

  /** @param {{ text: string }} message @param {any} connection */
  handleCommandComplete(message, connection) {
    if (this.#synced || message.text === 'CALL') return;
    this.#sync(connection);
    this.callback();
  }

  handleReadyForQuery() {
    this.callback();
  }

  /** @param {any} error @param {any} connection */
  handleError(error, connection) {
    // After an error that is not the server's, a Sync could commit a claim that nobody takes.
    if (error.severity) this.#sync(connection);
    this.callback(error);
  }
}

module.exports = { Claim };
