--
-- Submitting.  src/api/spec.c has the position of each of a job's parameters.
--

CREATE FUNCTION asyncpool.schedule(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, dedupe_key text DEFAULT NULL, serial_key text DEFAULT NULL,
	wait_for_children boolean DEFAULT NULL, total_timeout interval DEFAULT NULL,
	on_duplicate text DEFAULT NULL, idempotency_key text DEFAULT NULL,
	retry_on text[] DEFAULT NULL, meta jsonb DEFAULT NULL, group_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_schedule' LANGUAGE C;
CALL asyncpool._extend('schedule');

CREATE FUNCTION asyncpool.try_schedule(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, dedupe_key text DEFAULT NULL, serial_key text DEFAULT NULL,
	wait_for_children boolean DEFAULT NULL, total_timeout interval DEFAULT NULL,
	on_duplicate text DEFAULT NULL, idempotency_key text DEFAULT NULL,
	retry_on text[] DEFAULT NULL, meta jsonb DEFAULT NULL, group_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_try_schedule' LANGUAGE C;
CALL asyncpool._extend('try_schedule');

CREATE FUNCTION asyncpool.spawn(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, scoped boolean DEFAULT NULL,
	retry_on text[] DEFAULT NULL, meta jsonb DEFAULT NULL, group_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_spawn' LANGUAGE C;
CALL asyncpool._extend('spawn');

CREATE FUNCTION asyncpool.try_spawn(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, scoped boolean DEFAULT NULL,
	retry_on text[] DEFAULT NULL, meta jsonb DEFAULT NULL, group_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_try_spawn' LANGUAGE C;
CALL asyncpool._extend('try_spawn');

CREATE FUNCTION asyncpool.schedule_graph(jobs jsonb, task text DEFAULT NULL,
	priority integer DEFAULT NULL, pool text DEFAULT NULL, max_wait interval DEFAULT NULL,
	idempotency_key text DEFAULT NULL)
	RETURNS TABLE (name text, id bigint)
	AS 'MODULE_PATHNAME', 'asyncpool_schedule_graph' LANGUAGE C;
CALL asyncpool._extend('schedule_graph');
