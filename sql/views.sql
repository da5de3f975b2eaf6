--
-- What the views say about jobs, pools and workers.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SELECT relname, string_agg(attname, ', ' ORDER BY attnum) AS columns
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relnamespace = 'asyncpool'::regnamespace AND relkind = 'v' GROUP BY relname ORDER BY relname;

SELECT current_job() IS NULL AS no_job, current_priority() IS NULL AS no_priority;

-- A job in each state, in a pool of one worker.
SELECT create_pool('views', max_workers => 1, queue_capacity => 7);
CALL close_gate();
SELECT schedule($$SELECT 1 / 0$$, name => 'retrying', pool => 'views', max_attempts => 2, retry_delay => '1 hour') AS retrying \gset
CALL await(format($$status(%s) = 'delayed'$$, :retrying));
SELECT schedule($$SELECT report_progress(3, $1, 'thirds'); SELECT gate(); SELECT current_job(), pg_sleep(0.05)$$, 10,
                name => 'running', pool => 'views', serial_key => 'views', timeout => '1 hour') AS running \gset
CALL await_gate();
SELECT schedule('SELECT 1', name => 'ready', pool => 'views', dedupe_key => 'views'),
       schedule('SELECT 1', name => 'child', pool => 'views', depends_on => ARRAY[:running], priority => 2) AS child,
       schedule('SELECT 1', name => 'in line', pool => 'views', serial_key => 'views') AS in_line,
       spawn('SELECT 1', name => 'delayed', pool => 'views', run_at => '2100-01-01') AS delayed \gset
BEGIN;
SELECT schedule('SELECT 1', name => 'uncommitted', pool => 'views') \gset
SELECT try_schedule('SELECT 1', pool => 'views') IS NULL AS rejected;
SELECT name, status, status = status(id) AS agrees, wait_reason, attempts, error_code FROM jobs WHERE pool = 'views' ORDER BY name;
COMMIT;
SELECT blocked_by = ARRAY[:running::bigint] AS by_running FROM jobs WHERE id IN (:child, :in_line);
SELECT run_at FROM jobs WHERE id = :delayed;
SELECT run_at > now() + '20 min' AS next_attempt_later, error_message FROM jobs WHERE id = :retrying;

\x on
SELECT name, task, run, pool, owner = current_user AS mine, args, priority, initial_priority, run_if, serial_key, waiters,
       attempts, max_attempts, timeout, started_at BETWEEN submitted_at AND now() AS started, finished_at,
       progress_done, progress_total, progress_message, command_tag, rows
FROM jobs WHERE id = :running;
SELECT w.datname = current_database() AS here, w.usename = current_user AS mine, w.state, w.job_name, w.jobs_run > 0 AS has_run,
       w.pid = j.pid AS same_pid, w.job_start BETWEEN w.backend_start AND now() AS started,
       a.backend_type, a.state AS activity, a.query = j.command AS shows_command
FROM stat_workers w JOIN jobs j ON j.id = w.job_id JOIN pg_stat_activity a ON a.pid = w.pid WHERE w.pool = 'views';
\set pool 'SELECT state, busy_workers, queue_depth, blocked, delayed, ready, running, oldest_ready_age > ''0'' AS ready_age, jobs_submitted, jobs_succeeded, jobs_failed, jobs_canceled, jobs_skipped, jobs_retried, jobs_rejected FROM stat_pools WHERE pool = ''views'''
:pool;
\x off
SELECT launcher_pid = (SELECT pid FROM pg_stat_activity WHERE backend_type = 'asyncpool launcher') AS launcher,
       workers BETWEEN 1 AND max_workers AS workers, memory_bytes BETWEEN 1 AND max_memory_bytes AS memory
FROM stat_server;

-- And when all have ended.
CALL open_gate();
SELECT result_json(:running) -> 0 -> 'current_job' = to_jsonb(:running) AS knew_its_id, cancel(ARRAY[:retrying, :delayed]);
SELECT drain('views');
SELECT schedule('SELECT 1', pool => 'views', depends_on => ARRAY[:running], run_if => 'failed') AS skipped,
       schedule($$DO 'BEGIN RAISE ''m'' USING DETAIL = ''d'', HINT = ''h''; END'$$, pool => 'views') AS failed \gset
SELECT outcome(:skipped), outcome(:failed);
SELECT error_code, error_message, error_detail, error_hint, error_context FROM jobs WHERE id = :failed;
SELECT status, wait_reason, priority, initial_priority, progress_done, command_tag, rows, finished_at - started_at >= '50ms' AS timed
FROM jobs WHERE id = :running;
SELECT depends_on = ARRAY[:running::bigint] AS depends_on, coalesce(cardinality(blocked_by), 0) AS blocked_by FROM jobs WHERE id = :child;
\x on
:pool;
\x off
SELECT total_exec_time >= 50 AS exec_time, total_queue_time >= 50 AS queue_time, stats_reset AS since
FROM stat_pools WHERE pool = 'views' \gset
\echo :exec_time :queue_time

-- Resetting one pool leaves the others alone.
SELECT wait(spawn('SELECT 1')), stat_reset('views');
SELECT pool, jobs_submitted + jobs_succeeded + jobs_failed + jobs_canceled + jobs_skipped + jobs_retried + jobs_rejected +
             total_queue_time + total_exec_time + workers_started = 0 AS zeroed
FROM stat_pools WHERE pool IN ('default', 'views') ORDER BY pool;
SELECT stats_reset > :'since' AS stamped, stat_reset() FROM stat_pools WHERE pool = 'views';
SELECT sum(jobs_submitted) FROM stat_pools;
SELECT drop_pool('views');
