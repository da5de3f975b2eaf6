\echo Use "CREATE EXTENSION asyncpool" to load this file. \quit

-- Whoever owns the schema, or a function or operator in it, could have the rest
-- of this script run their code.
DO $$
BEGIN
	IF EXISTS (
		SELECT FROM pg_catalog.pg_namespace n, pg_catalog.pg_roles r
		WHERE n.nspname OPERATOR(pg_catalog.=) 'asyncpool' AND NOT r.rolsuper
			AND r.oid OPERATOR(pg_catalog.=) ANY (
				SELECT n.nspowner
				UNION ALL
				SELECT proowner FROM pg_catalog.pg_proc
				WHERE pronamespace OPERATOR(pg_catalog.=) n.oid
				UNION ALL
				SELECT oprowner FROM pg_catalog.pg_operator
				WHERE oprnamespace OPERATOR(pg_catalog.=) n.oid))
	THEN
		RAISE insufficient_privilege USING
			MESSAGE = 'schema "asyncpool" and the functions and operators in it must belong to superusers',
			HINT = 'Drop or rename the existing schema.';
	END IF;
END
$$;

-- Names that begin with an underscore serve the views and are not part of the
-- interface.  They check rights themselves, since anyone can call them.

--
-- The journal.  C code reads and writes these tables by column position and
-- maintains their indexes itself; see src/journal/columns.h.
--

CREATE TYPE role_ref;

CREATE FUNCTION _role_ref_in(cstring) RETURNS role_ref
	AS 'MODULE_PATHNAME', 'asyncpool_role_ref_in' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION _role_ref_in IS 'internal: input of role_ref';

CREATE FUNCTION _role_ref_out(role_ref) RETURNS cstring
	AS 'MODULE_PATHNAME', 'asyncpool_role_ref_out' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION _role_ref_out IS 'internal: output of role_ref';

CREATE TYPE role_ref (INPUT = _role_ref_in, OUTPUT = _role_ref_out, LIKE = oid);
COMMENT ON TYPE role_ref IS
	'a role, dumped by name only, so that a restore cannot mistake it for another';

CREATE CAST (role_ref AS oid) WITHOUT FUNCTION AS IMPLICIT;
COMMENT ON CAST (role_ref AS oid) IS 'lets role_ref use the operators of oid';

CREATE TABLE job (
	id				bigint PRIMARY KEY,
	origin			bigint NOT NULL,
	submitted_at	timestamptz NOT NULL,
	owner			role_ref NOT NULL,
	priority		integer,
	max_attempts	integer,
	needs_login		boolean NOT NULL,
	run_if			"char",
	command			text NOT NULL,
	arg_types		regtype[],
	args			text[],
	time_zone		text,
	search_path		text,
	date_style		text,
	interval_style	text,
	settings		text[],
	args_json		jsonb,
	withheld		text,
	pool			text,
	name			text,
	task			text,
	run				bigint,
	depends_on		bigint[],
	run_at			timestamptz,
	timeout			interval,
	retry_delay		interval,
	notify			text,
	dedupe_key		text,
	serial_key		text,
	turn			bigint
) USING heap WITH (autovacuum_vacuum_cost_delay = 0);
COMMENT ON TABLE job IS 'internal: scheduled jobs as submitted; read the view jobs';

CREATE INDEX job_task_idx ON job (task COLLATE "C", owner oid_ops, run)
	WHERE task IS NOT NULL;

CREATE TABLE job_state (
	id				bigint PRIMARY KEY,
	started_at		timestamptz,
	finished_at		timestamptz,
	rows			bigint,
	attempts		integer NOT NULL,
	status			"char" NOT NULL,
	removed			boolean NOT NULL,
	command_tag		text,
	priority		integer,
	retry_at		timestamptz,
	cause			bigint,
	error_code		text,
	error_message	text,
	error_detail	text,
	error_hint		text,
	error_context	text,
	progress_done	bigint,
	progress_total	bigint,
	progress_message text,
	result_names	text[],
	result_types	regtype[],
	result_values	text[]
) USING heap WITH (autovacuum_vacuum_cost_delay = 0);
COMMENT ON TABLE job_state IS 'internal: what became of scheduled jobs; read the view jobs';

CREATE INDEX job_state_cause_idx ON job_state (cause) WHERE cause IS NOT NULL;

CREATE TABLE pool (
	name			text COLLATE "C" PRIMARY KEY,
	min_workers		integer NOT NULL,
	max_workers		integer NOT NULL,
	queue_capacity	integer NOT NULL,
	idle_timeout	interval NOT NULL,
	sample_interval	interval NOT NULL,
	cooldown		interval NOT NULL,
	rate_limit		double precision NOT NULL,
	stopped			boolean NOT NULL
) USING heap;
COMMENT ON TABLE pool IS 'internal: settings of pools; read the view stat_pools';

CREATE TABLE cron_entry (
	id				bigint PRIMARY KEY,
	name			text COLLATE "C" NOT NULL,
	owner			role_ref NOT NULL,
	origin			bigint NOT NULL,
	schedule		text NOT NULL,
	time_zone		text NOT NULL,
	active			boolean NOT NULL,
	next_run_at		timestamptz,
	last_job_id		bigint,
	last_success_at	timestamptz,
	template		job NOT NULL
) USING heap;
COMMENT ON TABLE cron_entry IS 'internal: recurring jobs; read the view cron_jobs';

CREATE INDEX cron_entry_name_idx ON cron_entry (name, owner oid_ops);

CREATE SEQUENCE id_limit MAXVALUE 4503599627370495;
SELECT setval('id_limit', 1);
COMMENT ON SEQUENCE id_limit IS 'internal: a bound above every job id given out';

-- The seed is part of a definition, not data, so neither pg_dump nor logical
-- replication carries it to a copy, while pg_upgrade keeps it.
DO $$
BEGIN
	EXECUTE format('CREATE SEQUENCE origin_seed START %s',
				   1 + abs(hashtextextended(gen_random_uuid()::text, 0) / 2));
END
$$;
COMMENT ON SEQUENCE origin_seed IS 'internal: its start value tells this database from its copies';

SELECT pg_extension_config_dump('job', '');
SELECT pg_extension_config_dump('job_state', '');
SELECT pg_extension_config_dump('pool', '');
SELECT pg_extension_config_dump('cron_entry', '');
SELECT pg_extension_config_dump('id_limit', '');

-- Who can write the journal can run SQL as any role, and no REVOKE stops
-- pg_write_all_data.  Our own writes and replication fire no triggers.
CREATE FUNCTION _guard_journal() RETURNS trigger
	AS 'MODULE_PATHNAME', 'asyncpool_guard_journal' LANGUAGE C;
COMMENT ON FUNCTION _guard_journal IS 'internal: keeps all but their owner from writing the tables';

DO $$
DECLARE
	name text;
BEGIN
	FOREACH name IN ARRAY '{job,job_state,pool,cron_entry}'::text[] LOOP
		EXECUTE format('CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %I
						FOR EACH STATEMENT EXECUTE FUNCTION _guard_journal()', name);
	END LOOP;
END
$$;

--
-- Submitting
--

DO $$
DECLARE
	common CONSTANT text := '
		command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
		name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
		run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
		max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
		timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
		retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
		notify text DEFAULT NULL';
	keys CONSTANT text := 'dedupe_key text DEFAULT NULL, serial_key text DEFAULT NULL';
	scope CONSTANT text := 'scoped boolean DEFAULT NULL';
	f record;
BEGIN
	FOR f IN SELECT * FROM (VALUES
		('schedule', keys, 'submit a durable job that starts when this transaction commits'),
		('try_schedule', keys, 'like schedule(), but returns NULL when the queue is full'),
		('spawn', scope, 'start a job now, outside this transaction; it does not survive a restart'),
		('try_spawn', scope, 'like spawn(), but returns NULL when the queue is full')
	) AS v(name, own, comment)
	LOOP
		EXECUTE format('CREATE FUNCTION %I(%s, %s) RETURNS bigint AS %L, %L LANGUAGE C',
					   f.name, common, f.own, 'MODULE_PATHNAME', 'asyncpool_' || f.name);
		EXECUTE format('COMMENT ON FUNCTION %I IS %L', f.name, f.comment);
	END LOOP;
END
$$;

CREATE FUNCTION schedule_graph(jobs jsonb, task text DEFAULT NULL,
	priority integer DEFAULT NULL, pool text DEFAULT NULL, max_wait interval DEFAULT NULL)
	RETURNS TABLE (name text, id bigint)
	AS 'MODULE_PATHNAME', 'asyncpool_schedule_graph' LANGUAGE C;
COMMENT ON FUNCTION schedule_graph IS 'schedule a whole graph of jobs, or none of it';

--
-- Waiting and controlling
--

-- Each of these takes one id or an array.  The text form is the one that an
-- untyped parameter or literal resolves to, and reads either.
DO $$
DECLARE
	waiting CONSTANT text := ', timeout interval DEFAULT NULL';
	raising CONSTANT text := waiting || ', raise_error boolean DEFAULT true';
	f record;
	routine regprocedure;
BEGIN
	FOR f IN SELECT * FROM (VALUES
		('wait', raising, 'boolean', 'wait until the jobs are final; false on timeout'),
		('wait_any', waiting, 'bigint', 'wait until one of the jobs is final and return its id'),
		('watch', raising, NULL, 'commit, then wait for the jobs with a progress bar'),
		('prioritize', ', priority integer', 'integer', 'raise the priority of the jobs and their dependencies'),
		('cancel', '', 'integer', 'cancel the jobs, interrupting those that are running'),
		('remove', '', 'integer', 'cancel the jobs that have not started, wait for the rest, and forget them all'),
		('retry', '', 'integer', 'run failed and canceled jobs again, with the dependents they took down'),
		('detach', '', 'void', 'let scoped jobs outlive this transaction'),
		('graph', ', format text DEFAULT ''text''', 'text', 'draw the jobs as a text timeline or a Mermaid diagram')
	) AS v(name, rest, result, comment), unnest('{bigint,bigint[],text}'::text[]) AS ids
	LOOP
		EXECUTE format('CREATE %s %I(ids %s%s) %s AS %L, %L LANGUAGE C',
					   CASE WHEN f.result IS NULL THEN 'PROCEDURE' ELSE 'FUNCTION' END,
					   f.name, f.ids, f.rest, 'RETURNS ' || f.result,
					   'MODULE_PATHNAME', 'asyncpool_' || f.name);
		SELECT oid INTO STRICT routine FROM pg_proc
		WHERE pronamespace = 'asyncpool'::regnamespace AND proname = f.name
			AND proargtypes[0] = f.ids::regtype;
		EXECUTE format('COMMENT ON ROUTINE %s IS %L', routine, f.comment);
	END LOOP;
END
$$;

CREATE FUNCTION status(id bigint) RETURNS text
	AS 'MODULE_PATHNAME', 'asyncpool_status' LANGUAGE C;
COMMENT ON FUNCTION status IS 'the current status of a job, whatever the caller''s snapshot';

CREATE FUNCTION result(id bigint) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_result' LANGUAGE C;
COMMENT ON FUNCTION result IS 'wait for a job and return the rows of its last statement';

CREATE FUNCTION result_json(id bigint) RETURNS jsonb
	AS 'MODULE_PATHNAME', 'asyncpool_result_json' LANGUAGE C;
COMMENT ON FUNCTION result_json IS 'wait for a job and return its rows as an array of objects';

-- Not stable, or the planner would call it, and fail on a task yet to be made.
CREATE FUNCTION task(name text, run bigint DEFAULT NULL, status text DEFAULT NULL)
	RETURNS bigint[]
	AS 'MODULE_PATHNAME', 'asyncpool_task' LANGUAGE C;
COMMENT ON FUNCTION task IS 'the ids of the jobs in a run of one of the caller''s tasks';

--
-- Inside a job
--

CREATE FUNCTION current_job() RETURNS bigint
	AS 'MODULE_PATHNAME', 'asyncpool_current_job' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION current_job IS 'the id of the job that this session is running, or NULL';

CREATE FUNCTION current_priority() RETURNS integer
	AS 'MODULE_PATHNAME', 'asyncpool_current_priority' LANGUAGE C PARALLEL RESTRICTED;
COMMENT ON FUNCTION current_priority IS 'the priority of the job that this session is running, or NULL';

CREATE FUNCTION dependency(name text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'asyncpool_dependency' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION dependency IS 'the id of the current job''s dependency of that name';

CREATE FUNCTION report_progress(done bigint, total bigint, message text DEFAULT NULL)
	RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_report_progress' LANGUAGE C PARALLEL RESTRICTED;
COMMENT ON FUNCTION report_progress IS 'show the current job''s progress in the view jobs';

--
-- Pools
--

CREATE FUNCTION create_pool(name text, min_workers integer DEFAULT NULL,
	max_workers integer DEFAULT NULL, queue_capacity integer DEFAULT NULL,
	idle_timeout interval DEFAULT NULL, sample_interval interval DEFAULT NULL,
	cooldown interval DEFAULT NULL, rate_limit double precision DEFAULT NULL,
	if_not_exists boolean DEFAULT false) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_create_pool' LANGUAGE C;
COMMENT ON FUNCTION create_pool IS 'create a pool of workers';

CREATE FUNCTION alter_pool(name text, min_workers integer DEFAULT NULL,
	max_workers integer DEFAULT NULL, queue_capacity integer DEFAULT NULL,
	idle_timeout interval DEFAULT NULL, sample_interval interval DEFAULT NULL,
	cooldown interval DEFAULT NULL, rate_limit double precision DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_alter_pool' LANGUAGE C;
COMMENT ON FUNCTION alter_pool IS 'change the given settings of a pool';

CREATE FUNCTION drop_pool(name text, if_exists boolean DEFAULT false) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_drop_pool' LANGUAGE C;
COMMENT ON FUNCTION drop_pool IS 'drop a pool that has no unfinished jobs';

CREATE FUNCTION stop(pool text DEFAULT 'default', wait boolean DEFAULT true) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_stop' LANGUAGE C;
COMMENT ON FUNCTION stop IS 'start no more jobs in a pool, and wait for the running ones';

CREATE FUNCTION start(pool text DEFAULT 'default') RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_start' LANGUAGE C;
COMMENT ON FUNCTION start IS 'let a stopped pool start jobs again';

CREATE FUNCTION drain(pool text DEFAULT 'default', timeout interval DEFAULT NULL) RETURNS boolean
	AS 'MODULE_PATHNAME', 'asyncpool_drain' LANGUAGE C;
COMMENT ON FUNCTION drain IS 'wait until no job of a pool is ready, running or waiting to be retried';

CREATE FUNCTION stat_reset(pool text DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_stat_reset' LANGUAGE C;
COMMENT ON FUNCTION stat_reset IS 'zero the counters of one pool, or of all';

CREATE FUNCTION adopt() RETURNS integer
	AS 'MODULE_PATHNAME', 'asyncpool_adopt' LANGUAGE C;
COMMENT ON FUNCTION adopt IS 'in a copy of a database, take over the original''s jobs and cron entries';

--
-- Recurring jobs
--

CREATE FUNCTION cron(name text, schedule text, command text,
	args anycompatible DEFAULT ROW(), time_zone text DEFAULT 'UTC',
	active boolean DEFAULT true, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, args_json jsonb DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_cron' LANGUAGE C;
COMMENT ON FUNCTION cron IS 'create or replace the caller''s recurring job of that name';

CREATE FUNCTION uncron(name text) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_uncron' LANGUAGE C;
COMMENT ON FUNCTION uncron IS 'delete the caller''s recurring job of that name';

CREATE FUNCTION cron_run(name text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'asyncpool_cron_run' LANGUAGE C;
COMMENT ON FUNCTION cron_run IS 'fire a recurring job now';

CREATE FUNCTION cron_next(schedule text, after timestamptz DEFAULT now(),
	time_zone text DEFAULT 'UTC') RETURNS timestamptz
	AS 'MODULE_PATHNAME', 'asyncpool_cron_next' LANGUAGE C STRICT STABLE PARALLEL SAFE;
COMMENT ON FUNCTION cron_next IS 'the first time after the given one at which a schedule fires';

--
-- Views
--

CREATE FUNCTION _stat_pools(
	OUT pool text, OUT state text, OUT min_workers integer, OUT max_workers integer,
	OUT workers integer, OUT busy_workers integer, OUT queue_capacity integer,
	OUT queue_depth bigint, OUT blocked bigint, OUT delayed bigint, OUT ready bigint,
	OUT running bigint, OUT oldest_ready_age interval,
	OUT jobs_submitted bigint, OUT jobs_succeeded bigint, OUT jobs_failed bigint,
	OUT jobs_canceled bigint, OUT jobs_skipped bigint, OUT jobs_retried bigint,
	OUT jobs_rejected bigint, OUT total_queue_time double precision,
	OUT total_exec_time double precision, OUT workers_started bigint,
	OUT workers_stopped bigint, OUT stats_reset timestamptz, OUT target_workers integer,
	OUT idle_timeout interval, OUT sample_interval interval, OUT cooldown interval,
	OUT rate_limit double precision) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_stat_pools' LANGUAGE C ROWS 5;
COMMENT ON FUNCTION _stat_pools IS 'internal: rows of stat_pools';

CREATE VIEW stat_pools AS SELECT * FROM _stat_pools();
COMMENT ON VIEW stat_pools IS 'one row per pool of this database: its queue, workers and counters';

CREATE FUNCTION _stat_workers(
	OUT pid integer, OUT datid oid, OUT pool text, OUT usesysid oid, OUT state text,
	OUT job_id bigint, OUT job_name text, OUT job_start timestamptz,
	OUT backend_start timestamptz, OUT jobs_run bigint) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_stat_workers' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION _stat_workers IS 'internal: rows of stat_workers';

CREATE VIEW stat_workers AS
	SELECT w.pid, d.datname, w.pool, r.rolname AS usename, w.state, w.job_id, w.job_name,
		w.job_start, w.backend_start, w.jobs_run
	FROM _stat_workers() w
	LEFT JOIN pg_database d ON d.oid = w.datid
	LEFT JOIN pg_roles r ON r.oid = w.usesysid;
COMMENT ON VIEW stat_workers IS 'one row per worker of the server';

CREATE FUNCTION _stat_scaling(
	OUT decided_at timestamptz, OUT pool text, OUT workers_before integer,
	OUT workers_after integer, OUT reason text, OUT throughput double precision)
	RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_stat_scaling' LANGUAGE C;
COMMENT ON FUNCTION _stat_scaling IS 'internal: rows of stat_scaling';

CREATE VIEW stat_scaling AS SELECT * FROM _stat_scaling();
COMMENT ON VIEW stat_scaling IS 'recent decisions to resize this database''s pools';

CREATE FUNCTION _stat_server(
	OUT preloaded boolean, OUT launcher_pid integer, OUT workers integer,
	OUT max_workers integer, OUT worker_start_failures bigint, OUT memory_bytes bigint,
	OUT max_memory_bytes bigint) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_stat_server' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION _stat_server IS 'internal: the row of stat_server';

CREATE VIEW stat_server AS SELECT * FROM _stat_server();
COMMENT ON VIEW stat_server IS 'asyncpool''s use of the server''s worker slots and shared memory';

CREATE FUNCTION _spawned_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'asyncpool_spawned_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION _spawned_support IS 'internal: passes a query''s conditions to _spawned';

CREATE FUNCTION _spawned(in_tasks boolean, ids bigint[] DEFAULT NULL,
	OUT id bigint, OUT task text, OUT run bigint) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_spawned' LANGUAGE C ROWS 10 SUPPORT _spawned_support;
COMMENT ON FUNCTION _spawned IS 'internal: the spawned jobs that the caller may see';

CREATE FUNCTION _job(id bigint,
	OUT name text, OUT pool text, OUT owner name, OUT command text, OUT args jsonb,
	OUT status text, OUT wait_reason text, OUT blocked_by bigint[], OUT priority integer,
	OUT initial_priority integer, OUT depends_on bigint[], OUT run_if text,
	OUT dedupe_key text, OUT serial_key text, OUT waiters integer, OUT attempts integer,
	OUT max_attempts integer, OUT timeout interval, OUT submitted_at timestamptz,
	OUT run_at timestamptz, OUT started_at timestamptz, OUT finished_at timestamptz,
	OUT pid integer, OUT progress_done bigint, OUT progress_total bigint,
	OUT progress_message text, OUT command_tag text, OUT rows bigint, OUT error_code text,
	OUT error_message text, OUT error_detail text, OUT error_hint text,
	OUT error_context text) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_job' LANGUAGE C STRICT STABLE ROWS 1;
COMMENT ON FUNCTION _job IS 'internal: as much of one job as the caller may see';

-- Conditions on id, task and run reach the journal's indexes; the barrier
-- keeps all others from seeing rows that _job() would hide.
CREATE VIEW jobs WITH (security_barrier) AS
	SELECT i.id, j.name, i.task, i.run, j.pool, j.owner, j.command, j.args, j.status,
		j.wait_reason, j.blocked_by, j.priority, j.initial_priority, j.depends_on, j.run_if,
		j.dedupe_key, j.serial_key, j.waiters, j.attempts, j.max_attempts, j.timeout,
		j.submitted_at, j.run_at, j.started_at, j.finished_at, j.pid, j.progress_done,
		j.progress_total, j.progress_message, j.command_tag, j.rows, j.error_code,
		j.error_message, j.error_detail, j.error_hint, j.error_context
	FROM (SELECT id, task COLLATE "C", run FROM job
		  UNION ALL
		  SELECT id, task COLLATE "C", run FROM _spawned(false)) i,
		_job(i.id) j;
COMMENT ON VIEW jobs IS 'one row per job that the caller may see, pending or finished';

CREATE VIEW tasks WITH (security_barrier) AS
	SELECT i.task, i.run, j.owner, count(*) AS jobs,
		count(*) FILTER (WHERE j.status IN ('blocked', 'delayed', 'ready')) AS pending,
		count(*) FILTER (WHERE j.status = 'running') AS running,
		count(*) FILTER (WHERE j.status = 'ok') AS succeeded,
		count(*) FILTER (WHERE j.status = 'failed') AS failed,
		count(*) FILTER (WHERE j.status = 'canceled') AS canceled,
		count(*) FILTER (WHERE j.status = 'skipped') AS skipped,
		min(j.submitted_at) AS submitted_at,
		CASE WHEN count(j.finished_at) = count(*) THEN max(j.finished_at) END AS finished_at
	FROM (SELECT id, task COLLATE "C", run FROM job WHERE task IS NOT NULL
		  UNION ALL
		  SELECT id, task COLLATE "C", run FROM _spawned(true)) i,
		_job(i.id) j
	GROUP BY i.task, i.run, j.owner;
COMMENT ON VIEW tasks IS 'one row per run of a task that the caller may see';

CREATE FUNCTION _cron_jobs(
	OUT name text, OUT owner name, OUT schedule text, OUT time_zone text, OUT command text,
	OUT active boolean, OUT next_run_at timestamptz, OUT last_job_id bigint,
	OUT last_status text, OUT last_success_at timestamptz) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_cron_jobs' LANGUAGE C ROWS 20;
COMMENT ON FUNCTION _cron_jobs IS 'internal: rows of cron_jobs';

CREATE VIEW cron_jobs AS SELECT * FROM _cron_jobs();
COMMENT ON VIEW cron_jobs IS 'one row per recurring job that the caller may see';

--
-- Privileges
--

-- Whatever the default privileges are, the journal and the administrative
-- functions start out as their owner's alone.
DO $$
DECLARE
	acl record;
BEGIN
	FOR acl IN
		SELECT DISTINCT o.object, a.grantee
		FROM (SELECT oid::regclass::text, relacl, relowner FROM pg_class
			  WHERE oid = ANY ('{job,job_state,pool,cron_entry,id_limit,origin_seed}'::regclass[])
			  UNION ALL
			  SELECT 'FUNCTION ' || oid::regprocedure, coalesce(proacl, acldefault('f', proowner)), proowner
			  FROM pg_proc
			  WHERE oid = ANY ('{create_pool,alter_pool,drop_pool,stop,start,stat_reset,adopt}'::regproc[])
			 ) AS o(object, acl, owner), aclexplode(o.acl) a
		WHERE a.grantee <> o.owner
	LOOP
		EXECUTE format('REVOKE ALL ON %s FROM %s', acl.object,
			CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END);
	END LOOP;
END
$$;

GRANT SELECT ON stat_pools, stat_workers, stat_scaling, stat_server, jobs, tasks, cron_jobs
	TO PUBLIC;

CREATE FUNCTION _installed() RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_installed' LANGUAGE C;
SELECT _installed();
DROP FUNCTION _installed;
