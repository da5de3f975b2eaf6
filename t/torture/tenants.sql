-- The torture test's limited groups.  Their jobs have the task "tenants".  Each
-- group may run one at once, so its lock is always free for a job.

SELECT asyncpool.create_pool('tenants', min_workers => 3, max_workers => 3);
SELECT asyncpool.limit_group('tenants', max_running => 1);

CREATE TABLE visit (job bigint NOT NULL, crowded boolean NOT NULL);

CREATE PROCEDURE visit(tenant integer) LANGUAGE sql AS $$
	INSERT INTO visit VALUES (asyncpool.current_job(), NOT pg_try_advisory_xact_lock(1000, tenant));
	SELECT pg_sleep(0.001) $$;

CREATE PROCEDURE act_for_tenant() LANGUAGE plpgsql AS $$
DECLARE
	tenant	CONSTANT integer := below(2);
BEGIN
	PERFORM asyncpool.schedule('CALL visit($1)', tenant, pool => 'tenants', task => 'tenants',
		group_key => tenant::text, max_attempts => 10, retry_delay => '1ms')
	FROM generate_series(1, 8);
END $$;
