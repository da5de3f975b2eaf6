-- Fill a new column in small batches, at a pace that leaves the server to its
-- users.  Pause, resume, and run only the failed batches again.
--
--   Run:       psql -f examples/backfill.sql      (as a superuser, for the pool)
--   Clean up:  DROP SCHEMA example_backfill CASCADE;
--              SELECT asyncpool.drop_pool('example_backfill');

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_backfill;
SET search_path = example_backfill;

-- Amounts were stored as text, and two of them are not numbers.
CREATE TABLE payments (id integer PRIMARY KEY, amount text NOT NULL);
INSERT INTO payments SELECT n, n % 100 || '.50' FROM generate_series(1, 20000) n;
UPDATE payments SET amount = '12,50' WHERE id IN (7500, 15500);
ALTER TABLE payments ADD COLUMN cents bigint;

-- At most two batches at a time, and twenty a second.  alter_pool() changes
-- either while the backfill runs.
SELECT asyncpool.create_pool('example_backfill', max_workers => 2, rate_limit => 20);

-- Each batch is a transaction of its own, which takes effect exactly once even
-- if the server crashes.  One that meets a locked row gives up and tries later,
-- so that it does not keep the rows that it has locked itself.
SELECT count(asyncpool.schedule(
         'UPDATE payments SET cents = amount::numeric * 100 WHERE id BETWEEN $1 AND $2',
         args => ROW(first, first + 999),
         name => 'from ' || first, task => 'backfill', pool => 'example_backfill',
         settings => '{"lock_timeout": "1s"}', max_attempts => 2, retry_delay => '100ms'
       )) AS batches
FROM generate_series(1, (SELECT max(id) FROM payments), 1000) AS first;

-- Pause once it is under way.  stop() returns when the running batches have
-- ended, and the pause lasts through a restart.
SELECT asyncpool.wait_any(asyncpool.task('backfill')) AS first_to_finish;
SELECT asyncpool.stop('example_backfill');
SELECT status, wait_reason, count(*)
FROM asyncpool.jobs
WHERE id = ANY (asyncpool.task('backfill'))
GROUP BY status, wait_reason ORDER BY status;

-- Resume.  A batch that fails does not hold up the others.
SELECT asyncpool.start('example_backfill');
CALL asyncpool.watch(asyncpool.task('backfill'), raise_error => false);
SELECT name, attempts, error_message
FROM asyncpool.jobs
WHERE id = ANY (asyncpool.task('backfill', status => 'failed'))
ORDER BY id;

-- Repair the data.  retry() passes over the batches that succeeded.
UPDATE payments SET amount = replace(amount, ',', '.') WHERE amount LIKE '%,%';
SELECT asyncpool.retry(asyncpool.task('backfill')) AS batches_retried;
CALL asyncpool.watch(asyncpool.task('backfill'));

SELECT count(*) AS payments, count(cents) AS filled FROM payments;
