-- Move recurring jobs over from pg_cron.  Each keeps its name, schedule, owner
-- and time zone, and is switched off in pg_cron by the transaction that creates
-- it here, so it is never active in both.
--
--   Run:       psql -f examples/from_pg_cron.sql   (as a superuser)
--   Clean up:  SELECT asyncpool.uncron(name) FROM asyncpool.cron_jobs
--                WHERE command LIKE '%example_cron.%';
--              DROP SCHEMA example_cron CASCADE;
--
-- This file works on a sample table and leaves pg_cron alone.  To move your own
-- jobs, run this afterwards; inside BEGIN and ROLLBACK it is a dry run:
--
--   SELECT * FROM example_cron.move_jobs('cron.job');
--
-- Like pg_cron, asyncpool belongs in shared_preload_libraries.  Until it is listed
-- there, active jobs are left behind.

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_cron;

--
-- The recipe
--

-- pg_cron runs a job with its role's defaults for these settings, while
-- asyncpool takes them from the session that creates the entry.  This session's
-- value counts only if it comes from the server, not from our own role or client.
CREATE FUNCTION example_cron.role_defaults(role_name text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
  SELECT jsonb_object_agg(name, coalesce(
    (SELECT option_value
     FROM pg_db_role_setting, pg_options_to_table(setconfig)
     WHERE option_name = s.name
       AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = role_name))
       AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
     ORDER BY setrole DESC, setdatabase DESC LIMIT 1),
    CASE WHEN source IN ('environment variable', 'configuration file', 'command line') THEN setting END,
    (SELECT f.setting FROM pg_file_settings f
     WHERE lower(f.name) = lower(s.name) AND f.error IS NULL ORDER BY seqno DESC LIMIT 1),
    boot_val))
  FROM pg_settings s
  WHERE name IN ('search_path', 'TimeZone', 'DateStyle', 'IntervalStyle', 'asyncpool.inherit_settings')
$$;

-- Says what became of each job.  One that cannot move stays as it is in
-- pg_cron; remove the obstacle and call this again.  The SET clause keeps this
-- session's other settings out of the entries.
CREATE FUNCTION example_cron.move_jobs(source regclass)
RETURNS TABLE (job text, owner text, outcome text) LANGUAGE plpgsql
SET asyncpool.inherit_settings = '-*' AS $$
DECLARE
  caller CONSTANT text := current_setting('role');
  zone CONSTANT text := coalesce((SELECT setting FROM pg_settings WHERE name = 'cron.timezone'), 'GMT');
  this_host CONSTANT text[] := ARRAY['localhost', '127.0.0.1', '::1', '', current_setting('cron.host', true)]
    || regexp_split_to_array(current_setting('unix_socket_directories'), ' *, *');
  old record;
  defaults jsonb;
BEGIN
  -- The type of jobname depends on the version of pg_cron.
  FOR old IN EXECUTE format(
    'SELECT jobid, jobname::text, schedule, command, active, database, nodename, nodeport, username
     FROM %s ORDER BY jobid', source)
  LOOP
    job := coalesce(nullif(old.jobname, ''), 'pg_cron ' || old.jobid);
    owner := old.username;

    IF array_position(this_host, old.nodename) IS NULL OR old.nodeport <> current_setting('port')::integer THEN
      outcome := format('left: runs on host "%s", port %s', old.nodename, old.nodeport);
    ELSIF old.database <> current_database() THEN
      outcome := format('left: runs in database "%s"', old.database);
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = old.username AND rolcanlogin) THEN
      outcome := 'left: its role cannot log in';
    ELSIF EXISTS (SELECT FROM asyncpool.cron_jobs c
                  WHERE c.name = job AND c.owner = old.username) THEN
      outcome := 'left: asyncpool has an entry of that name';
    ELSE
      BEGIN
        defaults := example_cron.role_defaults(old.username);
        -- An entry belongs to the role that creates it, which needs
        -- GRANT USAGE ON SCHEMA asyncpool.
        EXECUTE format('SET LOCAL ROLE %I', old.username);
        EXECUTE 'SELECT asyncpool.cron($1, $2, $3, time_zone => $4, active => $5, settings => $6)'
          USING job, old.schedule, old.command, zone, old.active, defaults;
        PERFORM set_config('role', caller, true);
        EXECUTE format('UPDATE %s SET active = false WHERE jobid = $1', source) USING old.jobid;
        outcome := 'moved';
      EXCEPTION WHEN OTHERS THEN
        outcome := 'left: ' || SQLERRM;
      END;
    END IF;
    RETURN NEXT;
  END LOOP;
END
$$;

--
-- Trying it
--

-- The columns of cron.job that matter here.  The ids and names stay clear of
-- any that you may have.
CREATE TABLE example_cron.job (
  jobid bigint GENERATED ALWAYS AS IDENTITY (START 900001),
  jobname text,
  schedule text,
  command text,
  active boolean DEFAULT true,
  database text DEFAULT current_database(),
  nodename text DEFAULT 'localhost',
  nodeport integer DEFAULT current_setting('port')::integer,
  username text DEFAULT current_user);

CREATE TABLE example_cron.sessions AS
  SELECT now() + n * interval '1 day' AS expires_at FROM generate_series(-3, 3, 2) n;

INSERT INTO example_cron.job (jobname, schedule, command, active) VALUES
  ('sample expiry', '0 4 * * *', 'DELETE FROM example_cron.sessions WHERE expires_at < now()', true),
  (NULL, '30 3 * * 6', 'VACUUM example_cron.sessions', true),
  ('sample month end', '0 12 $ * *', 'ANALYZE example_cron.sessions', false),
  ('sample warm-up', '@reboot', 'SELECT count(*) FROM example_cron.sessions', true);
INSERT INTO example_cron.job (jobname, schedule, command, database) VALUES
  ('sample reports', '@daily', 'CALL build_reports()', 'warehouse');

SET asyncpool.require_preload = off;   -- only for this trial
SELECT * FROM example_cron.move_jobs('example_cron.job');
RESET asyncpool.require_preload;
SELECT name, schedule, time_zone, active, next_run_at FROM asyncpool.cron_jobs ORDER BY name;

-- There is no need to wait for four o'clock to see it work.  The view jobs
-- takes the place of cron.job_run_details.
SELECT asyncpool.cron_run('sample expiry') AS job \gset
CALL asyncpool.watch(:job);
SELECT task, run, status, command_tag, rows FROM asyncpool.jobs WHERE id = :job;
