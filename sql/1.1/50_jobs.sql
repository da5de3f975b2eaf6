--
-- The view jobs
--

CREATE FUNCTION asyncpool._whole_job(id bigint,
	OUT name text, OUT pool text, OUT owner name, OUT command text, OUT args jsonb,
	OUT status text, OUT wait_reason text, OUT blocked_by bigint[], OUT priority integer,
	OUT initial_priority integer, OUT depends_on bigint[], OUT run_if text,
	OUT dedupe_key text, OUT serial_key text, OUT waiters integer, OUT attempts integer,
	OUT max_attempts integer, OUT timeout interval, OUT submitted_at timestamptz,
	OUT run_at timestamptz, OUT started_at timestamptz, OUT finished_at timestamptz,
	OUT pid integer, OUT progress_done bigint, OUT progress_total bigint,
	OUT progress_message text, OUT command_tag text, OUT rows bigint, OUT error_code text,
	OUT error_message text, OUT error_detail text, OUT error_hint text,
	OUT error_context text, OUT parent bigint, OUT retry_delay interval, OUT notify text,
	OUT settings jsonb, OUT wait_for_children boolean, OUT total_timeout interval,
	OUT idempotency_key text, OUT retry_on text[], OUT meta jsonb) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_job' LANGUAGE C STRICT STABLE ROWS 1;
COMMENT ON FUNCTION asyncpool._whole_job(bigint) IS 'internal: a row of jobs';

CREATE OR REPLACE VIEW asyncpool.jobs WITH (security_barrier) AS
	SELECT i.id, j.name, i.task, i.run, j.pool, j.owner, j.command, j.args, j.status,
		j.wait_reason, j.blocked_by, j.priority, j.initial_priority, j.depends_on, j.run_if,
		j.dedupe_key, j.serial_key, j.waiters, j.attempts, j.max_attempts, j.timeout,
		j.submitted_at, j.run_at, j.started_at, j.finished_at, j.pid, j.progress_done,
		j.progress_total, j.progress_message, j.command_tag, j.rows, j.error_code,
		j.error_message, j.error_detail, j.error_hint, j.error_context, j.parent,
		j.retry_delay, j.notify, j.settings, j.wait_for_children, j.total_timeout,
		j.idempotency_key, j.retry_on, j.meta
	FROM (SELECT id, task COLLATE "C", run FROM asyncpool.job
		  UNION ALL
		  SELECT id, task COLLATE "C", run FROM asyncpool._spawned(false)) i,
		asyncpool._whole_job(i.id) j;
