-- Delete old rows every night, in batches that hold their locks only briefly.
--
--   Run:       psql -f examples/nightly_purge.sql
--   Clean up:  SELECT asyncpool.uncron('purge events');
--              DROP SCHEMA example_purge CASCADE;

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_purge;
SET search_path = example_purge;

-- Only for this trial.  In production, preload asyncpool instead.
SET asyncpool.require_preload = off;

-- A hundred events a day for two hundred days.
CREATE TABLE events (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), happened_at timestamptz NOT NULL);
INSERT INTO events (happened_at)
SELECT now() - (n % 200 + 0.5) * interval '1 day' FROM generate_series(1, 20000) n;

-- The batches join the entry's run.  So last_status is theirs, no firing starts
-- while they are still at work, and logical_time() gives all the same cut-off.
-- What is left after three hours waits for the next night.
SELECT asyncpool.cron('purge events', '30 3 * * *', $cron$
  SELECT asyncpool.schedule_batches('events', $$
      DELETE FROM events
      WHERE id BETWEEN $1 AND $2
        AND happened_at < (SELECT asyncpool.logical_time() - interval '90 days')$$,
    settings => '{"lock_timeout": "1s"}', total_timeout => '3h')
$cron$);

-- Try it now.
SELECT asyncpool.cron_run('purge events');
CALL asyncpool.watch(task => 'purge events');

SELECT count(*) AS events_left FROM events;
SELECT name, last_status FROM asyncpool.cron_jobs WHERE name = 'purge events';
