--
-- Seeing what happened to jobs, and putting one off
--

CREATE FUNCTION asyncpool.snooze(delay interval) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_snooze' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.snooze(interval) IS
	'roll the current job back and run it again later, spending no attempt';

CREATE FUNCTION asyncpool._job_attempts(job_id bigint,
	OUT attempt bigint, OUT status text, OUT started_at timestamptz,
	OUT finished_at timestamptz, OUT error_code text, OUT error_message text,
	OUT error_detail text) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_job_attempts' LANGUAGE C STRICT STABLE ROWS 1;
COMMENT ON FUNCTION asyncpool._job_attempts(bigint) IS 'internal: one job''s rows of job_attempts';

-- The view jobs hides other roles' jobs, and serves conditions on job_id.
CREATE VIEW asyncpool.job_attempts AS
	SELECT j.id AS job_id, a.* FROM asyncpool.jobs j, asyncpool._job_attempts(j.id) a;
COMMENT ON VIEW asyncpool.job_attempts IS 'one row per attempt at a job that the caller may see';

CREATE FUNCTION asyncpool._job_messages(job_id bigint,
	OUT attempt bigint, OUT logged_at timestamptz, OUT level text, OUT message text,
	OUT detail text, OUT hint text) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_job_messages' LANGUAGE C STRICT STABLE ROWS 1;
COMMENT ON FUNCTION asyncpool._job_messages(bigint) IS 'internal: one job''s rows of job_messages';

CREATE VIEW asyncpool.job_messages AS
	SELECT j.id AS job_id, m.* FROM asyncpool.jobs j, asyncpool._job_messages(j.id) m;
COMMENT ON VIEW asyncpool.job_messages IS
	'one row per INFO, NOTICE or WARNING of a job that the caller may see';

CREATE FUNCTION asyncpool._stat_jobs(
	OUT pool text, OUT owner name, OUT kind text, OUT jobs_succeeded bigint,
	OUT jobs_failed bigint, OUT total_queue_time double precision,
	OUT total_exec_time double precision, OUT max_exec_time double precision,
	OUT jobs_retried bigint, OUT stats_since timestamptz) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_stat_jobs' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION asyncpool._stat_jobs() IS 'internal: rows of stat_jobs';

CREATE VIEW asyncpool.stat_jobs AS SELECT * FROM asyncpool._stat_jobs();
COMMENT ON VIEW asyncpool.stat_jobs IS 'counters for each pool, owner and kind of job that the caller may see';

GRANT SELECT ON asyncpool.job_attempts, asyncpool.job_messages, asyncpool.stat_jobs TO PUBLIC;
