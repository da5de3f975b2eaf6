--
-- Runs
--

CREATE FUNCTION asyncpool._runs_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'asyncpool_runs_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION asyncpool._runs_support IS 'internal: passes a query''s conditions to _runs';

CREATE FUNCTION asyncpool._runs(name text DEFAULT NULL,
	OUT task text, OUT owner oid, OUT run bigint) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_runs' LANGUAGE C ROWS 10 SUPPORT asyncpool._runs_support;
COMMENT ON FUNCTION asyncpool._runs IS 'internal: the runs that the caller may see';

CREATE FUNCTION asyncpool._run(task text, role oid, run bigint,
	OUT owner name, OUT jobs bigint, OUT pending bigint, OUT running bigint,
	OUT succeeded bigint, OUT failed bigint, OUT canceled bigint, OUT skipped bigint,
	OUT submitted_at timestamptz, OUT finished_at timestamptz, OUT status text,
	OUT progress double precision, OUT time_left interval, OUT logical_time timestamptz)
	RETURNS SETOF record AS 'MODULE_PATHNAME', 'asyncpool_run' LANGUAGE C STRICT ROWS 1;
COMMENT ON FUNCTION asyncpool._run IS 'internal: how one run stands, if the caller may see it';

CREATE OR REPLACE VIEW asyncpool.tasks WITH (security_barrier) AS
	SELECT i.task COLLATE "C" AS task, i.run, r.owner, r.jobs, r.pending, r.running,
		r.succeeded, r.failed, r.canceled, r.skipped, r.submitted_at, r.finished_at,
		r.status, r.progress, r.time_left, r.logical_time
	FROM asyncpool._runs() i, asyncpool._run(i.task, i.owner, i.run) r;

-- The forms that take ids as text can take a run instead.
CREATE FUNCTION asyncpool.wait(ids text DEFAULT NULL,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true,
	task text DEFAULT NULL, run bigint DEFAULT NULL, if_exists boolean DEFAULT false)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_wait' LANGUAGE C;
CALL asyncpool._extend('wait');

CREATE PROCEDURE asyncpool.watch(ids text DEFAULT NULL,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true,
	task text DEFAULT NULL, run bigint DEFAULT NULL, if_exists boolean DEFAULT false)
	AS 'MODULE_PATHNAME', 'asyncpool_watch' LANGUAGE C;
CALL asyncpool._extend('watch');

CREATE FUNCTION asyncpool.cancel(ids bigint, reason text DEFAULT NULL)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;
CREATE FUNCTION asyncpool.cancel(ids bigint[], reason text DEFAULT NULL)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;
CREATE FUNCTION asyncpool.cancel(ids text DEFAULT NULL, reason text DEFAULT NULL,
	task text DEFAULT NULL, run bigint DEFAULT NULL, if_exists boolean DEFAULT false)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;
CALL asyncpool._extend('cancel');

CREATE FUNCTION asyncpool.retry(ids text DEFAULT NULL,
	task text DEFAULT NULL, run bigint DEFAULT NULL, if_exists boolean DEFAULT false)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_retry' LANGUAGE C;
CALL asyncpool._extend('retry');

CREATE FUNCTION asyncpool.graph(ids text DEFAULT NULL, format text DEFAULT 'text',
	task text DEFAULT NULL, run bigint DEFAULT NULL, if_exists boolean DEFAULT false)
	RETURNS text AS 'MODULE_PATHNAME', 'asyncpool_graph' LANGUAGE C;
CALL asyncpool._extend('graph');
