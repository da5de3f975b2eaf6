-- Fills a database under version 1.0 with every kind of job and entry.  It needs
-- the extension and the roles alice and bob.  Two jobs are left running, for as
-- long as this session lives.  After a change here, run scripts/remake-dump.

CREATE TABLE ledger (tag text, who name DEFAULT current_user, at timestamptz DEFAULT clock_timestamp());
CREATE TABLE tick (job bigint, word text);
CREATE TABLE switch (closed boolean);
CREATE TYPE mood AS ENUM ('calm');
CREATE TABLE item (id integer, label text, moods mood[]);
GRANT ALL ON ledger, tick, switch TO PUBLIC;

CREATE FUNCTION mark(VARIADIC words text[]) RETURNS void LANGUAGE sql
	AS $$INSERT INTO public.ledger VALUES (array_to_string(words, '/', 'null'))$$;

CREATE PROCEDURE pg_temp.await(job bigint, status text) LANGUAGE plpgsql AS $$
BEGIN
	WHILE asyncpool.status(job) <> status LOOP
		PERFORM pg_sleep(0.01);
	END LOOP;
END
$$;

-- Grants, and objects that depend on ours
GRANT USAGE ON SCHEMA asyncpool TO alice, bob;
GRANT EXECUTE ON FUNCTION asyncpool.stop, asyncpool.start, asyncpool.create_pool,
	asyncpool.alter_pool, asyncpool.adopt TO alice;
REVOKE EXECUTE ON FUNCTION asyncpool.spawn, asyncpool.try_schedule FROM PUBLIC;
GRANT EXECUTE ON FUNCTION asyncpool.spawn TO bob;
REVOKE SELECT ON asyncpool.stat_workers, asyncpool.stat_pools FROM PUBLIC;
GRANT SELECT ON asyncpool.stat_workers TO bob;
GRANT SELECT (pool, state) ON asyncpool.stat_pools TO alice;

CREATE VIEW my_jobs AS SELECT * FROM asyncpool.jobs;
CREATE VIEW my_tasks AS SELECT * FROM asyncpool.tasks;
CREATE VIEW my_cron_jobs AS SELECT * FROM asyncpool.cron_jobs;
CREATE VIEW my_pools AS SELECT * FROM asyncpool.stat_pools;
CREATE VIEW my_workers AS SELECT * FROM asyncpool.stat_workers;
CREATE VIEW my_scaling AS SELECT * FROM asyncpool.stat_scaling;
CREATE VIEW my_server AS SELECT * FROM asyncpool.stat_server;
CREATE FUNCTION mark_later(word text) RETURNS bigint
	RETURN asyncpool.schedule('SELECT public.mark($1)', word);

-- Pools
SELECT asyncpool.alter_pool('default', max_workers => 5);
SELECT asyncpool.create_pool('paused', min_workers => 1, max_workers => 2, queue_capacity => 77,
	idle_timeout => '7s', sample_interval => '50ms', cooldown => '1s', rate_limit => 500.5);

-- Finished jobs
SET ROLE alice;
SELECT asyncpool.schedule($$
	SELECT mark('ok'), asyncpool.report_progress(3, 4, 'nearly');
	SELECT n, 'März' AS word, NULL::date AS nothing, ARRAY[n, 0] AS pair, 'calm'::mood,
		ROW(n, 'a "b"', '{calm}')::item AS item
	FROM generate_series(1, 2) n$$, name => 'ok', task => 'history') AS ok \gset
SELECT asyncpool.schedule($$DO 'BEGIN RAISE ''no'' USING ERRCODE = ''U0001'', DETAIL = ''Why.'', HINT = ''How.''; END'$$,
	name => 'failed', task => 'history', max_attempts => 2, retry_delay => '1ms') AS failed \gset
SELECT asyncpool.schedule($$SELECT mark('canceled')$$, name => 'canceled', run_at => '2200-01-01') AS canceled \gset
SELECT asyncpool.cancel(:canceled);
SELECT asyncpool.schedule($$SELECT mark('skipped')$$, name => 'skipped',
	depends_on => ARRAY[:ok], run_if => 'failed') AS skipped \gset
SELECT asyncpool.schedule($$SELECT mark('mended'), 1 / count(*) FROM switch$$, name => 'mended') AS mended \gset
SELECT asyncpool.schedule($$SELECT mark('revived')$$, name => 'revived', depends_on => ARRAY[:mended]) AS revived \gset
SELECT asyncpool.schedule($$SELECT mark('removed')$$, name => 'removed') AS removed \gset
SELECT asyncpool.wait(ARRAY[:ok, :failed, :skipped, :revived, :removed], raise_error => false);

-- Jobs between two attempts.  The pool stops during the first one of "retrying".
SELECT asyncpool.schedule('SELECT 1 / 0', name => 'retrying late',
	max_attempts => 2, retry_delay => '50 years') AS late \gset
SELECT pg_advisory_lock(1);
SELECT asyncpool.schedule($$
	SELECT pg_advisory_xact_lock_shared(1);
	SELECT mark('retrying'), 1 / count(*) FROM switch$$,
	name => 'retrying', pool => 'paused', max_attempts => 3, retry_delay => '1ms') AS retrying \gset
CALL pg_temp.await(:retrying, 'running');
SELECT asyncpool.stop('paused', wait => false);
SELECT pg_advisory_unlock(1);
SELECT asyncpool.stop('paused');
CALL pg_temp.await(:late, 'delayed');

-- Pending jobs, with each kind of argument
SELECT asyncpool.schedule('SELECT mark($1::text, $2, ($3 + 1)::text, $4::text, $5::text, $6[2]::text)',
	ROW(42, 'März'::text, '2027-01-31'::date, NULL::integer, 'calm'::mood, ARRAY[1, 2]),
	name => 'typed', pool => 'paused', priority => 3, timeout => '1h', notify => 'news') AS typed \gset
SELECT asyncpool.schedule($$SELECT mark('row', ($1).id::text, ($1).label, ($1).moods[1]::text)$$,
	ROW(7, 'a,b', '{calm}')::item, name => 'row', pool => 'paused');
SELECT asyncpool.schedule($$SELECT mark('json', ($1 + 1)::text, $2::jsonb ->> 'k')$$,
	args_json => '[1, {"k": "v"}]', name => 'json', pool => 'paused');
CREATE TEMPORARY TABLE fleeting (n integer);
SELECT asyncpool.schedule($$SELECT mark('temporary', $1::text)$$, ROW(1)::fleeting,
	name => 'temporary', pool => 'paused');

SET TimeZone = 'Asia/Tokyo';
SELECT asyncpool.schedule($$SELECT mark('settings', current_setting('work_mem'), current_setting('TimeZone'))$$,
	name => 'settings', pool => 'paused', settings => '{"work_mem": "7MB"}');
RESET TimeZone;

-- Delayed and blocked jobs
SELECT asyncpool.schedule($$SELECT mark('due')$$, name => 'due', pool => 'paused', run_at => now() + '10ms');
SELECT asyncpool.schedule($$SELECT mark('delayed')$$, name => 'delayed', run_at => '2200-01-01');
SELECT asyncpool.schedule($$SELECT mark('blocked', asyncpool.result_json(asyncpool.dependency('ok')) #>> '{1,item,label}')$$,
	name => 'blocked', depends_on => ARRAY[:ok, :typed]);
SELECT asyncpool.schedule($$SELECT mark('handler')$$, name => 'handler',
	depends_on => ARRAY[:failed, :typed], run_if => 'failed');
SELECT asyncpool.schedule($$SELECT mark('survivor')$$, name => 'survivor',
	depends_on => ARRAY[:removed, :typed], run_if => 'always');
SELECT asyncpool.remove(:removed);
SELECT count(*) FROM asyncpool.schedule_graph($$[
	{"name": "second", "command": "SELECT mark('graph', $1)", "args": ["2"], "depends_on": ["first"]},
	{"name": "first", "command": "SELECT mark('graph', $1)", "args": ["1"]}]$$,
	task => 'history', pool => 'paused');

-- Keys.  Later jobs of the line have higher priorities, yet must wait.
SET ROLE bob;
SELECT asyncpool.schedule($$SELECT mark('line', $1::text)$$, n, name => 'line', pool => 'paused',
	serial_key => 'line', priority => n) FROM generate_series(1, 3) n;
SELECT asyncpool.schedule($$SELECT mark('single')$$, name => 'single', pool => 'paused', dedupe_key => 'once');

-- Cron entries
SELECT asyncpool.cron('inactive', '30 3 * * sat', $$SELECT mark('inactive', ($1 + 1)::text)$$,
	args_json => '[1]', active => false, time_zone => 'Europe/Berlin');
SET ROLE alice;
SELECT asyncpool.cron('rare', '100 years', $$SELECT mark('rare', $1::text, $2, current_setting('work_mem'))$$,
	args => ROW('calm'::mood, 'a "b"'::text), priority => 2, timeout => '1h', max_attempts => 2,
	retry_delay => '1min', settings => '{"work_mem": "9MB"}', notify => 'news');
SELECT asyncpool.cron_run('rare') AS rare \gset
SELECT asyncpool.wait(:rare);
SELECT asyncpool.cron('tick', '1 second', 'INSERT INTO tick VALUES (asyncpool.current_job(), $1)', 'tock');
RESET ROLE;

-- What a user sees of all that, which travels with each copy for comparison
CREATE VIEW contents AS
	SELECT format('job %s', ROW(id, name, task, run, pool, owner, command, args,
		CASE WHEN finished_at IS NOT NULL THEN status END, initial_priority, depends_on, run_if,
		dedupe_key, serial_key, attempts, max_attempts, timeout, extract(epoch FROM submitted_at),
		extract(epoch FROM run_at), extract(epoch FROM started_at), extract(epoch FROM finished_at),
		progress_done, progress_total, progress_message, command_tag, rows,
		error_code, error_message, error_detail, error_hint, error_context)) AS line
	FROM my_jobs WHERE id <= :rare
	UNION ALL
	SELECT format('result %s', asyncpool.result_json(:ok))
	UNION ALL
	SELECT format('task %s', ROW(task, run, owner, jobs, pending, succeeded, failed))
	FROM my_tasks WHERE task IN ('history', 'rare')
	UNION ALL
	SELECT format('pool %s', ROW(pool, state, min_workers, max_workers, queue_capacity,
		idle_timeout, sample_interval, cooldown, rate_limit))
	FROM my_pools
	UNION ALL
	SELECT format('entry %s', ROW(name, owner, schedule, time_zone, command, active,
		extract(epoch FROM next_run_at), last_job_id, last_status, extract(epoch FROM last_success_at)))
	FROM my_cron_jobs WHERE name IN ('inactive', 'rare');
CREATE TABLE original_contents AS TABLE contents;

-- Running jobs, one of which has committed part of its work
SET ROLE alice;
SELECT pg_advisory_lock(2);
SELECT asyncpool.schedule($$SELECT pg_advisory_xact_lock_shared(2); SELECT mark('interrupted')$$,
	name => 'interrupted') AS interrupted \gset
SELECT asyncpool.schedule($$BEGIN; SELECT mark('part', '1'); COMMIT;
	SELECT pg_advisory_xact_lock_shared(2); SELECT mark('part', '2')$$, name => 'partly');
RESET ROLE;
DO $$
BEGIN
	WHILE (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 2 AND NOT granted) < 2 LOOP
		PERFORM pg_sleep(0.01);
	END LOOP;
END
$$;
