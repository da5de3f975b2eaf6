--
-- What every table of the journal needs; see src/schema/guard.c
--

CREATE FUNCTION asyncpool._admit_row() RETURNS trigger
	AS 'MODULE_PATHNAME', 'asyncpool_admit_row' LANGUAGE C;
COMMENT ON FUNCTION asyncpool._admit_row() IS
	'internal: keeps restored and replicated rows from colliding with this database''s own';

-- A GRANT made by this script would count as the extension's own, and be left
-- out of dumps.
CREATE FUNCTION asyncpool._run_outside_extension(text) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_run_outside_extension' LANGUAGE C STRICT;

DO $$
DECLARE
	old_tables CONSTANT text[] := '{job,job_state,pool,cron_entry}';
	new_tables CONSTANT text[] := '{marker,run,job_attempt,pool_limit}';
	name text;
	grantee oid;
BEGIN
	FOREACH name IN ARRAY old_tables || new_tables LOOP
		EXECUTE format('
			CREATE OR REPLACE TRIGGER guard
				BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON asyncpool.%1$I
				FOR EACH STATEMENT EXECUTE FUNCTION asyncpool._guard_journal();
			CREATE TRIGGER guard_after AFTER TRUNCATE ON asyncpool.%1$I
				FOR EACH STATEMENT EXECUTE FUNCTION asyncpool._guard_journal();
			CREATE TRIGGER admit BEFORE INSERT OR UPDATE OR DELETE ON asyncpool.%1$I
				FOR EACH ROW EXECUTE FUNCTION asyncpool._admit_row();
			ALTER TABLE asyncpool.%1$I ENABLE ALWAYS TRIGGER guard,
				ENABLE ALWAYS TRIGGER guard_after, ENABLE ALWAYS TRIGGER admit', name);
	END LOOP;

	-- Whatever the default privileges are, a new table gets the owner and the
	-- readers of table job, so that their backups and publications go on.
	FOREACH name IN ARRAY new_tables LOOP
		PERFORM pg_extension_config_dump(format('asyncpool.%I', name)::regclass, '');

		FOR grantee IN
			SELECT DISTINCT a.grantee FROM pg_class c, aclexplode(c.relacl) a
			WHERE c.oid = format('asyncpool.%I', name)::regclass AND a.grantee <> c.relowner
		LOOP
			PERFORM asyncpool._run_outside_extension(format('REVOKE ALL ON asyncpool.%I FROM %s', name,
				CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END));
		END LOOP;

		EXECUTE format('ALTER TABLE asyncpool.%I OWNER TO %s', name,
			(SELECT relowner::regrole FROM pg_class WHERE oid = 'asyncpool.job'::regclass));

		FOR grantee IN
			SELECT DISTINCT a.grantee FROM pg_class c, aclexplode(c.relacl) a
			WHERE c.oid = 'asyncpool.job'::regclass AND a.grantee <> c.relowner
				AND a.privilege_type = 'SELECT'
		LOOP
			PERFORM asyncpool._run_outside_extension(format('GRANT SELECT ON asyncpool.%I TO %s', name,
				CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END));
		END LOOP;
	END LOOP;
END
$$;

DROP FUNCTION asyncpool._run_outside_extension(text);
