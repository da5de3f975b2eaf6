-- A nightly pipeline over pgbench's tables.
\set ON_ERROR_STOP on
\pset footer off

\echo
\echo 'Scheduling seven jobs.  "audit" will fail, which cancels "publish".'
\set ECHO queries
SELECT * FROM asyncpool.schedule_graph('[
  {"name": "balances",
   "command": "CREATE TABLE balances AS SELECT bid, count(*) AS accounts, sum(abalance) AS balance FROM pgbench_accounts GROUP BY bid"},
  {"name": "activity",
   "command": "CREATE TABLE activity AS SELECT bid, count(*) AS transfers, sum(abs(delta)) AS volume FROM pgbench_history GROUP BY bid"},
  {"name": "index_branch",
   "command": "CREATE INDEX ON pgbench_accounts (bid)"},
  {"name": "index_balance",
   "command": "CREATE INDEX ON pgbench_accounts (abalance)"},
  {"name": "report", "depends_on": ["balances", "activity"], "priority": 10,
   "command": "CREATE TABLE report AS SELECT * FROM balances JOIN activity USING (bid)"},
  {"name": "audit", "depends_on": ["index_balance"],
   "command": "ALTER TABLE pgbench_accounts ADD CONSTRAINT no_overdraft CHECK (abalance >= 0)"},
  {"name": "publish", "depends_on": ["report", "audit"],
   "command": "GRANT SELECT ON report TO PUBLIC"}
]', task => 'nightly');

CALL asyncpool.watch(task => 'nightly', timeout => '2 min', raise_error => false);
\set ECHO none

\echo
\pset title 'asyncpool.jobs'
SELECT name, status, priority,
       round(extract(epoch FROM finished_at - started_at) * 1000) AS ms,
       error_code, error_message
FROM asyncpool.jobs
ORDER BY id;

\pset title 'asyncpool.stat_pools'
SELECT pool, state, workers, jobs_submitted, jobs_succeeded, jobs_failed, jobs_canceled
FROM asyncpool.stat_pools;

\pset title 'asyncpool.stat_workers'
SELECT pid, pool, usename, state, jobs_run
FROM asyncpool.stat_workers;

\pset title 'The five busiest branches, from the table that "report" made'
SELECT * FROM report ORDER BY volume DESC LIMIT 5;

SELECT asyncpool.graph(task => 'nightly') AS timeline \gset
\echo :timeline

-- Exit with an error if the pipeline did not end as announced.
DO $$
BEGIN
    ASSERT (SELECT (succeeded, failed, canceled) = (5, 1, 1)
            FROM asyncpool.tasks WHERE task = 'nightly'),
           'expected five jobs to succeed, one to fail and one to be canceled';
END
$$;
