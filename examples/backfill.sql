-- Fill a new column in batches, at a pace that leaves the server to its users.
-- Pause, resume, and run only the failed batches again.
--
--   Run:       psql -f examples/backfill.sql      (as a superuser, for the pool)
--   Clean up:  DROP SCHEMA example_backfill CASCADE;
--              SELECT asyncpool.drop_pool('example_backfill');

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_backfill;
SET search_path = example_backfill;

-- Amounts were stored as text, and two of them are not numbers.
CREATE TABLE payments (id uuid PRIMARY KEY, amount text NOT NULL);
INSERT INTO payments
SELECT md5(n::text)::uuid, CASE WHEN n IN (7500, 15500) THEN '12,50' ELSE n % 100 || '.50' END
FROM generate_series(1, 20000) n;
ALTER TABLE payments ADD COLUMN cents bigint;

-- At most two jobs at a time, and forty a second.  alter_pool() changes either
-- while the backfill runs.
SELECT asyncpool.create_pool('example_backfill', max_workers => 2, rate_limit => 40);

-- Each batch is a transaction of its own, which takes effect exactly once even
-- if the server crashes.  One that meets a locked row gives up its own locks and
-- is tried again in halves.  Leave out batch_rows to have the size adapt.
SELECT asyncpool.schedule_batches('payments',
         'UPDATE payments SET cents = amount::numeric * 100 WHERE id BETWEEN $1 AND $2',
         batch_rows => 1000, name => 'cents', pool => 'example_backfill',
         settings => '{"lock_timeout": "1s"}', max_attempts => 2, retry_delay => '100ms'
       ) AS backfill \gset

-- Pause once it is under way.  stop() returns when the running batches have
-- ended, and the pause lasts through a restart.
SELECT pg_sleep(0.2);
SELECT asyncpool.stop('example_backfill');
SELECT status, progress_done, progress_total FROM asyncpool.jobs WHERE id = :backfill;

-- Resume.  A batch that fails does not hold up the others.
SELECT asyncpool.start('example_backfill');
CALL asyncpool.watch(:backfill, raise_error => false);
SELECT args->>0 AS first_key, args->>1 AS last_key, attempts, error_message
FROM asyncpool.jobs
WHERE parent = :backfill AND status = 'failed'
ORDER BY id;

-- Repair the data.  retry() passes over the batches that succeeded.
UPDATE payments SET amount = replace(amount, ',', '.') WHERE amount LIKE '%,%';
SELECT asyncpool.retry(:backfill) AS jobs_retried;
CALL asyncpool.watch(:backfill);

SELECT count(*) AS payments, count(cents) AS filled FROM payments;
