--
-- The view jobs; see src/views/jobs_plan.c
--

-- A job is in these only if it has the name or key, or did not simply succeed.
CREATE INDEX job_name_idx ON asyncpool.job (name COLLATE "C", id) WHERE name IS NOT NULL;
CREATE INDEX job_dedupe_key_idx ON asyncpool.job (dedupe_key COLLATE "C", id)
	WHERE dedupe_key IS NOT NULL;
CREATE INDEX job_serial_key_idx ON asyncpool.job (serial_key COLLATE "C", id)
	WHERE serial_key IS NOT NULL;
CREATE INDEX job_state_status_idx ON asyncpool.job_state (status, id) WHERE status <> 'o';

CREATE FUNCTION asyncpool._jobs_handler() RETURNS fdw_handler
	AS 'MODULE_PATHNAME', 'asyncpool_jobs_handler' LANGUAGE C;
COMMENT ON FUNCTION asyncpool._jobs_handler() IS 'internal: plans and runs scans of _jobs';

CREATE FOREIGN DATA WRAPPER asyncpool HANDLER asyncpool._jobs_handler;
COMMENT ON FOREIGN DATA WRAPPER asyncpool IS 'internal: serves the view asyncpool.jobs';

CREATE SERVER asyncpool FOREIGN DATA WRAPPER asyncpool;
COMMENT ON SERVER asyncpool IS 'internal: this database''s own jobs; connects to nothing';

-- The columns are in the order in which src/views/jobs.c puts them.
CREATE FOREIGN TABLE asyncpool._jobs (
	id bigint, task text COLLATE "C", run bigint, name text, pool text, owner name,
	command text, args jsonb, status text, wait_reason text, blocked_by bigint[],
	priority integer, initial_priority integer, depends_on bigint[], run_if text,
	dedupe_key text, serial_key text, waiters integer, attempts integer,
	max_attempts integer, timeout interval, submitted_at timestamptz, run_at timestamptz,
	started_at timestamptz, finished_at timestamptz, pid integer, progress_done bigint,
	progress_total bigint, progress_message text, command_tag text, rows bigint,
	error_code text, error_message text, error_detail text, error_hint text,
	error_context text, parent bigint, retry_delay interval, notify text, settings jsonb,
	lease_until timestamptz,
	wait_for_children boolean, total_timeout interval, idempotency_key text,
	retry_on text[], meta jsonb, group_key text, handler text, signal text, payload jsonb
) SERVER asyncpool;
COMMENT ON FOREIGN TABLE asyncpool._jobs IS 'internal: the jobs that the caller may see';

-- Only a superuser may own a wrapper, which would stop REASSIGN OWNED of our
-- installer.  The view reads the table with the rights of its own owner.
DO $$
BEGIN
	EXECUTE format('
		ALTER FOREIGN DATA WRAPPER asyncpool OWNER TO %1$s;
		ALTER SERVER asyncpool OWNER TO %1$s;
		ALTER FOREIGN TABLE asyncpool._jobs OWNER TO %2$s',
		(SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'pg_catalog'),
		(SELECT relowner::regrole FROM pg_class WHERE oid = 'asyncpool.jobs'::regclass));
END
$$;

CREATE OR REPLACE VIEW asyncpool.jobs AS
	SELECT id, name, task, run, pool, owner, command, args, status, wait_reason,
		blocked_by, priority, initial_priority, depends_on, run_if, dedupe_key, serial_key,
		waiters, attempts, max_attempts, timeout, submitted_at, run_at, started_at,
		finished_at, pid, progress_done, progress_total, progress_message, command_tag,
		rows, error_code, error_message, error_detail, error_hint, error_context, parent,
		retry_delay, notify, settings, wait_for_children, total_timeout, idempotency_key,
		retry_on, meta, group_key, handler, signal, payload, lease_until
	FROM asyncpool._jobs;
