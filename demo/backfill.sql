-- A backfill of pgbench's largest table.
\set ON_ERROR_STOP on
\pset footer off

\echo
\echo 'Filling a new column in batches, each a transaction of its own.'
\set ECHO queries
ALTER TABLE pgbench_accounts ADD COLUMN cents bigint;

SELECT asyncpool.schedule_batches('pgbench_accounts',
  'UPDATE pgbench_accounts SET cents = abalance * 100::bigint WHERE aid BETWEEN $1 AND $2',
  name => 'cents', task => 'backfill');

CALL asyncpool.watch(task => 'backfill', timeout => '5 min');
\set ECHO none

\pset title 'The first batches, as their size adapts'
SELECT args->>0 AS first_key, args->>1 AS last_key, rows,
       round(extract(epoch FROM finished_at - started_at) * 1000) AS ms
FROM asyncpool.jobs
WHERE task = 'backfill' AND command_tag = 'UPDATE'
ORDER BY id LIMIT 10;

DO $$
BEGIN
    ASSERT NOT EXISTS (SELECT FROM pgbench_accounts WHERE cents IS NULL),
           'expected every row to be filled';
END
$$;

\echo 'To try your own jobs on a throwaway server: make psql'
