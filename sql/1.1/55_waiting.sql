--
-- The column of stat_pools for the status "waiting"
--

ALTER FUNCTION asyncpool._stat_pools() RENAME TO _old_stat_pools;

CREATE FUNCTION asyncpool._stat_pools(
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
	OUT rate_limit double precision, OUT waiting bigint) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_stat_pools' LANGUAGE C ROWS 5;
COMMENT ON FUNCTION asyncpool._stat_pools() IS 'internal: rows of stat_pools';

CREATE OR REPLACE VIEW asyncpool.stat_pools AS SELECT * FROM asyncpool._stat_pools();

DROP FUNCTION asyncpool._old_stat_pools();
