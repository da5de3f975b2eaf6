--
-- The new settings of pools, and the new columns of stat_pools
--

CREATE FUNCTION asyncpool.create_pool(name text, min_workers integer DEFAULT NULL,
	max_workers integer DEFAULT NULL, queue_capacity integer DEFAULT NULL,
	idle_timeout interval DEFAULT NULL, sample_interval interval DEFAULT NULL,
	cooldown interval DEFAULT NULL, rate_limit double precision DEFAULT NULL,
	if_not_exists boolean DEFAULT false, yield_to_clients boolean DEFAULT NULL,
	run_while text DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_create_pool' LANGUAGE C;
CALL asyncpool._extend('create_pool');

CREATE FUNCTION asyncpool.alter_pool(name text, min_workers integer DEFAULT NULL,
	max_workers integer DEFAULT NULL, queue_capacity integer DEFAULT NULL,
	idle_timeout interval DEFAULT NULL, sample_interval interval DEFAULT NULL,
	cooldown interval DEFAULT NULL, rate_limit double precision DEFAULT NULL,
	yield_to_clients boolean DEFAULT NULL, run_while text DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_alter_pool' LANGUAGE C;
CALL asyncpool._extend('alter_pool');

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
	OUT rate_limit double precision, OUT waiting bigint, OUT yield_to_clients boolean,
	OUT run_while text, OUT run_while_owner name, OUT run_while_result boolean,
	OUT run_while_error text) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'asyncpool_stat_pools' LANGUAGE C ROWS 5;
COMMENT ON FUNCTION asyncpool._stat_pools() IS 'internal: rows of stat_pools';

CREATE OR REPLACE VIEW asyncpool.stat_pools AS SELECT * FROM asyncpool._stat_pools();

DROP FUNCTION asyncpool._old_stat_pools();
