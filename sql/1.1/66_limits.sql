--
-- Groups, and the limits on groups and roles; see src/admission/limits.c
--

CREATE FUNCTION asyncpool.limit_group(pool text, group_key text DEFAULT '*',
	max_running integer DEFAULT NULL, max_queued integer DEFAULT NULL,
	rate_limit double precision DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_limit_group' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.limit_group IS 'limit one group of a pool, or each';

CREATE FUNCTION asyncpool.limit_role(pool text, role text DEFAULT 'public',
	max_running integer DEFAULT NULL, max_queued integer DEFAULT NULL,
	rate_limit double precision DEFAULT NULL, max_priority integer DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_limit_role' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.limit_role IS 'limit one role of a pool, or each';

CREATE FUNCTION asyncpool._limits(
	OUT pool text, OUT group_key text, OUT role name, OUT max_running integer,
	OUT max_queued integer, OUT rate_limit double precision, OUT max_priority integer)
	RETURNS SETOF record AS 'MODULE_PATHNAME', 'asyncpool_limits' LANGUAGE C ROWS 20;
COMMENT ON FUNCTION asyncpool._limits IS 'internal: rows of limits';

CREATE VIEW asyncpool.limits AS SELECT * FROM asyncpool._limits();
COMMENT ON VIEW asyncpool.limits IS 'the limits that have been set on groups and roles';

CREATE FUNCTION asyncpool._stat_groups(
	OUT pool text, OUT group_key text, OUT blocked integer, OUT delayed integer,
	OUT ready integer, OUT running integer, OUT waiting integer,
	OUT max_running integer, OUT max_queued integer, OUT rate_limit double precision)
	RETURNS SETOF record AS 'MODULE_PATHNAME', 'asyncpool_stat_groups' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION asyncpool._stat_groups IS 'internal: each role''s share of stat_groups';

CREATE VIEW asyncpool.stat_groups AS
	SELECT pool, group_key, sum(blocked + delayed + ready) AS queued,
		sum(blocked) AS blocked, sum(delayed) AS delayed, sum(ready) AS ready,
		sum(running) AS running, sum(waiting) AS waiting,
		max(max_running) AS max_running, max(max_queued) AS max_queued,
		max(rate_limit) AS rate_limit
	FROM asyncpool._stat_groups() GROUP BY pool, group_key;
COMMENT ON VIEW asyncpool.stat_groups IS 'the groups that have unfinished jobs';

GRANT SELECT ON asyncpool.limits, asyncpool.stat_groups TO PUBLIC;

-- Whatever the default privileges are, these start out as their owner's alone.
DO $$
DECLARE
	acl record;
BEGIN
	FOR acl IN
		SELECT DISTINCT p.oid::regprocedure AS name, a.grantee
		FROM pg_proc p, aclexplode(coalesce(proacl, acldefault('f', proowner))) a
		WHERE p.oid = ANY ('{asyncpool.limit_group,asyncpool.limit_role}'::regproc[])
			AND a.grantee <> p.proowner
	LOOP
		EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', acl.name,
			CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END);
	END LOOP;
END
$$;
