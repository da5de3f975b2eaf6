--
-- Batches.  src/api/batch_funcs.c has the position of each parameter.
--

CREATE FUNCTION asyncpool.schedule_batches(source regclass, command text,
	key text[] DEFAULT NULL, batch_time interval DEFAULT NULL, batch_rows integer DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, pool text DEFAULT NULL,
	priority integer DEFAULT NULL, depends_on bigint[] DEFAULT NULL, settings jsonb DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	total_timeout interval DEFAULT NULL, retry_delay interval DEFAULT NULL, meta jsonb DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_schedule_batches' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.schedule_batches IS
	'run a command over a table in batches, each a job of its own';
