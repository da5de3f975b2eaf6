\echo Use "ALTER EXTENSION asyncpool UPDATE TO '1.1'" to load this file. \quit

-- make joins the files of sql/1.1 into asyncpool--1.0--1.1.sql.
--
-- A new installation runs asyncpool--1.0.sql and then this script, so it is the
-- same as an updated one.
--
-- A dump made by any release must restore into this one.  It names columns in
-- its COPY commands, so none may go.  It names routines by their signatures in
-- its GRANTs, so a new parameter goes last; see src/schema/old_signatures.c.

-- The schema may have changed hands since it was installed, so nothing is
-- looked up in it by accident.
SET LOCAL search_path = pg_catalog, pg_temp;

--
-- Preconditions
--

DO $$
BEGIN
	CREATE FUNCTION asyncpool._check_build() RETURNS void
		AS 'MODULE_PATHNAME', 'asyncpool_check_build' LANGUAGE C;
EXCEPTION WHEN undefined_function THEN
	RAISE object_not_in_prerequisite_state USING
		MESSAGE = 'another build of asyncpool is in use in this server',
		HINT = 'Restart the server to finish installing the new build.';
END
$$;
SELECT asyncpool._check_build();
DROP FUNCTION asyncpool._check_build();

-- Transactions lock the tables in any order.  So never wait with one of them in
-- hand for as long as it takes another session to be failed for a deadlock.
DO $$
DECLARE
	users_timeout CONSTANT interval := current_setting('lock_timeout');
	short_wait CONSTANT interval := current_setting('deadlock_timeout')::interval / 10;
	began CONSTANT timestamptz := clock_timestamp();
	users_setting CONSTANT text := current_setting('lock_timeout');
BEGIN
	PERFORM set_config('lock_timeout',
		greatest(extract(epoch FROM short_wait) * 1000, 1)::bigint::text, true);
	LOOP
		BEGIN
			LOCK asyncpool.jobs, asyncpool.tasks, asyncpool.cron_jobs, asyncpool.stat_pools,
				asyncpool.cron_entry, asyncpool.pool, asyncpool.job, asyncpool.job_state;
			EXIT;
		EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
			IF users_timeout > '0' AND clock_timestamp() - began > users_timeout THEN
				RAISE;
			END IF;
		END;
		PERFORM pg_sleep_for(short_wait);
	END LOOP;
	PERFORM set_config('lock_timeout', users_setting, true);
END
$$;

--
-- Adding parameters to a routine
--

-- Create the routine with its new parameters after the old ones, and then call
-- this with its name.  SQL can only drop the old routine, which would take its
-- grants with it, and fail on users' views and functions that call it.  So the
-- old routine is given the new signature, and the new one is dropped.  Stored
-- calls go on working, since the planner fills in the defaults that they lack.
CREATE PROCEDURE asyncpool._extend(routine name) LANGUAGE plpgsql AS $$
DECLARE
	pair record;
BEGIN
	FOR pair IN
		WITH ours AS (
			SELECT p.* FROM pg_proc p
			JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e')
			WHERE pronamespace = 'asyncpool'::regnamespace AND proname = routine)
		SELECT shorter.oid AS shorter, longer.*
		FROM ours shorter JOIN ours longer
			ON starts_with(longer.proargtypes::text, shorter.proargtypes::text || ' ')
	LOOP
		EXECUTE format('DROP ROUTINE %s', pair.oid::regprocedure);
		UPDATE pg_proc
		SET pronargs = pair.pronargs, pronargdefaults = pair.pronargdefaults,
			proargtypes = pair.proargtypes, proallargtypes = pair.proallargtypes,
			proargmodes = pair.proargmodes, proargnames = pair.proargnames,
			proargdefaults = pair.proargdefaults
		WHERE oid = pair.shorter;
	END LOOP;
	IF NOT FOUND THEN
		RAISE 'routine asyncpool.% has no longer form', routine;
	END IF;
END
$$;

CREATE FUNCTION asyncpool._complete_signatures() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'asyncpool_complete_signatures' LANGUAGE C;
COMMENT ON FUNCTION asyncpool._complete_signatures() IS
	'internal: lets GRANT and REVOKE name a routine by an earlier version''s signature';

CREATE EVENT TRIGGER asyncpool_old_signatures ON ddl_command_start
	WHEN TAG IN ('GRANT', 'REVOKE') EXECUTE FUNCTION asyncpool._complete_signatures();
ALTER EVENT TRIGGER asyncpool_old_signatures ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER asyncpool_old_signatures IS
	'restores the grants in dumps made by earlier versions of asyncpool';

-- Only a superuser may own it, which would stop REASSIGN OWNED of our installer.
DO $$
BEGIN
	EXECUTE format('ALTER EVENT TRIGGER asyncpool_old_signatures OWNER TO %s',
		(SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'pg_catalog'));
END
$$;
