--
-- Defining recurring jobs, and firing them by hand.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

-- Whether the library is preloaded is not this test's business.
SET client_min_messages = error;
CREATE VIEW entries AS
  SELECT name, owner = current_user AS mine, schedule, time_zone, command, active,
         next_run_at = cron_next(schedule, time_zone => time_zone) AS next_is_right,
         last_job_id IS NOT NULL AS has_fired, last_status, last_success_at IS NOT NULL AS has_succeeded
  FROM cron_jobs ORDER BY name, mine;
SELECT create_pool('cron');

SELECT cron('leap', '0 0 29 2 *', $$SELECT put($1 || current_setting('work_mem'))$$, 'in '::text, time_zone => 'Asia/Tokyo',
            priority => 3, pool => 'cron', timeout => '1 hour', max_attempts => 2, settings => '{"work_mem": "9MB"}');
TABLE entries;

-- Each firing is an ordinary job, in a new run of the task.
SELECT cron_run('leap') AS id \gset
SELECT wait(:id), traces();
SELECT cron_run('leap') AS id \gset
SELECT wait(:id), traces(), task('leap') = ARRAY[:id::bigint] AS latest_run;
SELECT task, run, pool, priority, timeout, max_attempts, args FROM jobs WHERE task = 'leap' ORDER BY run;
SELECT last_job_id = :id AS last_job, last_success_at AS succeeded_at FROM cron_jobs \gset
\echo :last_job
TABLE entries;

-- Replacing keeps one entry, and a failure keeps the time of the last success.
SELECT cron('leap', '0 12 29 feb *', 'SELECT 1 / 0');
SELECT cron_run('leap') AS id \gset
SELECT outcome(:id), pool, priority, run FROM jobs WHERE id = :id;
TABLE entries;
SELECT last_success_at = :'succeeded_at' AS kept FROM cron_jobs;

-- An inactive entry can still be fired by hand.
SELECT cron('paused', '1 second', 'SELECT put($1)', args_json => '["paused"]', active => false);
SELECT cron_run('paused') AS id \gset
SELECT wait(:id), traces(), active, next_run_at FROM cron_jobs WHERE name = 'paused';

-- All of it is transactional.
BEGIN;
SELECT cron('undone', '1 second', $$SELECT put('undone')$$), uncron('leap'), cron_run('paused') > 0 AS fired;
SELECT name FROM cron_jobs ORDER BY name;
ROLLBACK;
SELECT name, drain(), traces() FROM cron_jobs ORDER BY name;
BEGIN READ ONLY;
SELECT code_of($$SELECT cron('x', '@daily', '')$$) AS cron, code_of($$SELECT uncron('leap')$$) AS uncron,
       code_of($$SELECT cron_run('leap')$$) AS cron_run;
ROLLBACK;

-- Names belong to roles.
CREATE ROLE regress_cron LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO regress_cron;
SET ROLE regress_cron;
SELECT code_of($$SELECT uncron('leap')$$) AS uncron, code_of($$SELECT cron_run('leap')$$) AS cron_run;
SELECT cron('leap', '0 0 29 2 *', 'SELECT put(current_user)');
SELECT cron_run('leap') AS id \gset
SELECT wait(:id), traces(), name, owner FROM cron_jobs;
SELECT uncron('leap');
RESET ROLE;
DROP OWNED BY regress_cron;
DROP ROLE regress_cron;

-- The jobs outlive the entry.
SELECT uncron('leap'), uncron('paused'), drop_pool('cron');
SELECT (SELECT count(*) FROM cron_jobs) AS entries, count(*) AS runs FROM tasks WHERE task = 'leap' AND owner = current_user;
