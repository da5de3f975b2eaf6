--
-- Changing jobs.  The text form of "ids" is the one that an untyped parameter or
-- literal resolves to, and reads one id or an array.
--

CREATE FUNCTION asyncpool.alter_job(ids bigint,
	run_at timestamptz DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	command text DEFAULT NULL, args_json jsonb DEFAULT NULL, settings jsonb DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL, meta jsonb DEFAULT NULL)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_alter_job' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.alter_job(bigint, timestamptz, integer, text, text, jsonb, jsonb,
	interval, integer, jsonb) IS 'change jobs that are waiting to start, or have failed';

CREATE FUNCTION asyncpool.alter_job(ids bigint[],
	run_at timestamptz DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	command text DEFAULT NULL, args_json jsonb DEFAULT NULL, settings jsonb DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL, meta jsonb DEFAULT NULL)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_alter_job' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.alter_job(bigint[], timestamptz, integer, text, text, jsonb, jsonb,
	interval, integer, jsonb) IS 'change jobs that are waiting to start, or have failed';

CREATE FUNCTION asyncpool.alter_job(ids text,
	run_at timestamptz DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	command text DEFAULT NULL, args_json jsonb DEFAULT NULL, settings jsonb DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL, meta jsonb DEFAULT NULL)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_alter_job' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.alter_job(text, timestamptz, integer, text, text, jsonb, jsonb,
	interval, integer, jsonb) IS 'change jobs that are waiting to start, or have failed';
