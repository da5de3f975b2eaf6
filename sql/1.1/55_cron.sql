--
-- Recurring jobs.  src/api/spec.c has the position of each of a job's parameters,
-- which is the same in cron() and alter_cron().
--

CREATE FUNCTION asyncpool.cron(name text, schedule text, command text,
	args anycompatible DEFAULT ROW(), time_zone text DEFAULT NULL,
	active boolean DEFAULT true, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, args_json jsonb DEFAULT NULL,
	wait_for_children boolean DEFAULT NULL, total_timeout interval DEFAULT NULL,
	retry_on text[] DEFAULT NULL, meta jsonb DEFAULT NULL, group_key text DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_cron' LANGUAGE C;
CALL asyncpool._extend('cron');

CREATE FUNCTION asyncpool.alter_cron(name text, schedule text DEFAULT NULL,
	command text DEFAULT NULL, args anycompatible DEFAULT NULL::text, time_zone text DEFAULT NULL,
	active boolean DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, args_json jsonb DEFAULT NULL,
	wait_for_children boolean DEFAULT NULL, total_timeout interval DEFAULT NULL,
	retry_on text[] DEFAULT NULL, meta jsonb DEFAULT NULL, group_key text DEFAULT NULL,
	owner text DEFAULT NULL, new_owner text DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_alter_cron' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.alter_cron IS 'change what is given of a recurring job';

CREATE FUNCTION asyncpool.uncron(name text, if_exists boolean DEFAULT false, owner text DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_uncron' LANGUAGE C;
CALL asyncpool._extend('uncron');
COMMENT ON FUNCTION asyncpool.uncron IS 'delete a recurring job';

CREATE FUNCTION asyncpool.cron_run(name text, logical_time timestamptz DEFAULT NULL,
	owner text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_cron_run' LANGUAGE C;
CALL asyncpool._extend('cron_run');

CREATE FUNCTION asyncpool.logical_time() RETURNS timestamptz
	AS 'MODULE_PATHNAME', 'asyncpool_logical_time' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION asyncpool.logical_time IS 'in a job of a cron run, when its firing was due';

CREATE FUNCTION asyncpool.reassign(old_role text, new_role text) RETURNS integer
	AS 'MODULE_PATHNAME', 'asyncpool_reassign' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.reassign IS 'hand one role''s jobs and recurring jobs to another';

ALTER FUNCTION asyncpool._cron_jobs() RENAME TO _old_cron_jobs;
CREATE FUNCTION asyncpool._cron_jobs(
	OUT name text, OUT owner name, OUT schedule text, OUT time_zone text, OUT command text,
	OUT active boolean, OUT next_run_at timestamptz, OUT last_job_id bigint,
	OUT last_status text, OUT last_success_at timestamptz,
	OUT last_run bigint, OUT last_error text,
	OUT args jsonb, OUT priority integer, OUT pool text, OUT timeout interval,
	OUT max_attempts integer, OUT retry_delay interval, OUT settings jsonb, OUT notify text,
	OUT wait_for_children boolean, OUT total_timeout interval, OUT retry_on text[], OUT meta jsonb,
	OUT group_key text)
	RETURNS SETOF record AS 'MODULE_PATHNAME', 'asyncpool_cron_jobs' LANGUAGE C ROWS 20;
COMMENT ON FUNCTION asyncpool._cron_jobs IS 'internal: rows of cron_jobs';
CREATE OR REPLACE VIEW asyncpool.cron_jobs AS SELECT * FROM asyncpool._cron_jobs();
DROP FUNCTION asyncpool._old_cron_jobs();
