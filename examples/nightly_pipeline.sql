-- A nightly pipeline as one graph on a cron entry.  It finds out at run time what
-- there is to load, loads that in parallel, and publishes only after all of it.
-- It alerts on a failure or a missed deadline, resumes, and reruns past days.
--
--   Run:       psql -f examples/nightly_pipeline.sql
--   Clean up:  SELECT asyncpool.uncron('nightly sales');
--              DROP SCHEMA example_nightly CASCADE;

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_nightly;
SET search_path = example_nightly;
SET TimeZone = 'UTC';

-- Only for this trial.  In production, preload asyncpool instead.
SET asyncpool.require_preload = off;

-- What the shops send, what it is loaded into, and what people read.
CREATE TABLE deliveries (day date, shop text, amount text, PRIMARY KEY (day, shop));
CREATE TABLE sales (day date, shop text, amount numeric, PRIMARY KEY (day, shop));
CREATE TABLE report (day date PRIMARY KEY, shops integer, total numeric);
CREATE TABLE alerts (raised_at timestamptz DEFAULT now(), day date, problem text);

--
-- The recipe
--

-- The day that a run is about.  Unlike current_date, it is the same for all of
-- the run's jobs, however late they start or are retried.
CREATE FUNCTION sales_day() RETURNS date LANGUAGE sql STABLE
  RETURN asyncpool.logical_time()::date - 1;

CREATE PROCEDURE discover() LANGUAGE sql AS $$
  SELECT asyncpool.schedule('CALL load_shop($1)', shop, name => 'load ' || shop)
  FROM deliveries WHERE day = sales_day()
$$;

CREATE PROCEDURE load_shop(which text) LANGUAGE sql AS $$
  INSERT INTO sales
  SELECT day, shop, amount::numeric FROM deliveries WHERE (day, shop) = (sales_day(), which)
  ON CONFLICT (day, shop) DO UPDATE SET amount = excluded.amount
$$;

CREATE PROCEDURE publish() LANGUAGE sql AS $$
  INSERT INTO report SELECT sales_day(), count(*), sum(amount) FROM sales WHERE day = sales_day()
  ON CONFLICT (day) DO UPDATE SET shops = excluded.shops, total = excluded.total
$$;

-- Names the steps of its own run that have failed, and why.
CREATE PROCEDURE alert() LANGUAGE sql AS $$
  INSERT INTO alerts (day, problem)
  SELECT sales_day(), string_agg(step.name || ': ' || step.error_message, '; ' ORDER BY step.id DESC)
  FROM asyncpool.jobs me
  JOIN asyncpool.jobs step USING (task, owner, run)
  WHERE me.id = asyncpool.current_job() AND step.status = 'failed'
$$;

-- "discover" waits for the loads that it schedules, and the entry's own job for
-- the whole graph, so its total_timeout is the deadline of the run.
SELECT asyncpool.cron('nightly sales', '0 2 * * *', $$
  SELECT asyncpool.schedule_graph('[
    {"name": "discover", "command": "CALL discover()", "wait_for_children": true},
    {"name": "publish",  "command": "CALL publish()",  "depends_on": ["discover"]},
    {"name": "alert",    "command": "CALL alert()",    "depends_on": ["publish"], "run_if": "failed"}]')$$,
  time_zone => 'UTC', wait_for_children => true, total_timeout => '3 hours');

--
-- Trying it
--

INSERT INTO deliveries
SELECT date '2025-03-08' - ago, shop, 10 + ago
FROM generate_series(0, 7) ago, unnest('{east,north,west}'::text[]) shop;

-- One shop sends nonsense.  Its load fails, nothing is published, and we hear of it.
UPDATE deliveries SET amount = 'ten' WHERE (day, shop) = ('2025-03-08', 'north');
SELECT asyncpool.cron_run('nightly sales', logical_time => '2025-03-09 02:00');
CALL asyncpool.watch(task => 'nightly sales', raise_error => false);
SELECT asyncpool.graph(task => 'nightly sales');
SELECT name, last_status FROM asyncpool.cron_jobs WHERE name = 'nightly sales';

-- The first repair is no better, so there is a second alert.
UPDATE deliveries SET amount = '1O' WHERE (day, shop) = ('2025-03-08', 'north');
SELECT asyncpool.retry(task => 'nightly sales');
CALL asyncpool.watch(task => 'nightly sales', raise_error => false);
SELECT day, problem FROM alerts ORDER BY raised_at;

-- Resuming runs that one load and what follows it.  The others are not repeated.
UPDATE deliveries SET amount = '10' WHERE (day, shop) = ('2025-03-08', 'north');
SELECT asyncpool.retry(task => 'nightly sales');
CALL asyncpool.watch(task => 'nightly sales');

-- The seven days before, each in a run of its own.
SELECT array_agg(asyncpool.cron_run('nightly sales', logical_time => night)) AS runs
FROM generate_series(timestamptz '2025-03-02 02:00', '2025-03-08 02:00', '1 day') night \gset
CALL asyncpool.watch(:'runs');

SELECT run, logical_time, status FROM asyncpool.tasks WHERE task = 'nightly sales' ORDER BY run;
SELECT * FROM report ORDER BY day;
