--
-- The settings that a job runs with, and the guard for row security.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

CREATE ROLE regress_settings LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO regress_settings;
ALTER ROLE regress_settings SET maintenance_work_mem = '33MB';
CREATE TABLE documents (tenant text);
INSERT INTO documents VALUES ('acme'), ('acme'), ('other');
ALTER TABLE documents ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON documents USING (tenant = current_setting('app.tenant', true));
GRANT SELECT ON documents TO regress_settings;

-- What a setting is in a job.
CREATE FUNCTION seen(name text, settings jsonb DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
  SELECT result_json(spawn('SELECT coalesce(current_setting($1, true), '''') AS v', name,
                           settings => settings)) -> 0 ->> 'v'
$$;
SET ROLE regress_settings;

-- Four are always carried, as they stood at the call.
BEGIN;
SET LOCAL TimeZone = 'Asia/Tokyo';
SET LOCAL DateStyle = 'German';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL search_path = scratch, asyncpool, "Odd, name";
SELECT name, seen(name) FROM unnest('{TimeZone,DateStyle,IntervalStyle,search_path}'::text[]) name;
SELECT schedule($$SELECT current_setting('TimeZone') AS zone, current_setting('DateStyle') AS dates,
                         current_setting('IntervalStyle') AS intervals, current_setting('search_path') AS path$$) AS id \gset
SET LOCAL TimeZone = 'Europe/Paris';
COMMIT;
SELECT result_json(:id);

-- The role's own settings apply; the caller's others only when listed.
SET maintenance_work_mem = '44MB';
SELECT seen('maintenance_work_mem');
SET asyncpool.inherit_settings = 'Maintenance_Work_Mem , lock_timeout';
SELECT seen('maintenance_work_mem');

-- "settings" beats them all, and takes JSON's numbers and booleans.
SELECT seen('maintenance_work_mem', '{"maintenance_work_mem": "55MB"}'), seen('TimeZone', '{"timezone": "Asia/Tokyo"}'),
       seen('lock_timeout', '{"lock_timeout": 5000}'), seen('enable_sort', '{"enable_sort": false}');
RESET asyncpool.inherit_settings;

-- They last through a job's commits and rollbacks.
SELECT result_json(spawn('COMMIT; ROLLBACK; SHOW work_mem', settings => '{"work_mem": "9MB"}'));
SELECT result_json(spawn('SHOW transaction_isolation', settings => '{"default_transaction_isolation": "serializable"}'));

-- They are applied with the job's rights.
SELECT code_of($$SELECT seen('session_replication_role', '{"session_replication_role": "replica"}')$$);

-- A changed default of the role reaches its next job.
ALTER ROLE regress_settings SET maintenance_work_mem = '66MB';
SELECT seen('maintenance_work_mem');

-- With no custom setting in the session, policies just apply.
SELECT seen('row_security'), result_json(spawn('SELECT count(*) FROM documents'));

-- A custom setting is not carried, and a policy then raises an error.
SET app.tenant = 'acme';
SELECT seen('app.tenant');
SELECT error_of($$SELECT wait(spawn('SELECT count(*) FROM documents'))$$);
SELECT schedule('SELECT count(*) FROM documents') AS id \gset
SELECT outcome(:id);
SELECT error_hint LIKE '%app.tenant%' AS names_it, error_hint LIKE '%acme%' AS leaks_it FROM jobs WHERE id = :id;

-- Unless it is given, listed, or matched by a prefix.
SELECT result_json(spawn('SELECT count(*) FROM documents', settings => '{"app.tenant": "other"}'));
SET asyncpool.inherit_settings = 'app.tenant';
SELECT result_json(spawn('SELECT count(*) FROM documents'));
SET asyncpool.inherit_settings = 'app.*';
SELECT schedule('SELECT count(*) FROM documents') AS id \gset
SELECT result_json(:id);
SET application.secret = 'hush';
SELECT seen('application.secret'), result_json(spawn('SELECT count(*) FROM documents'));
SET asyncpool.inherit_settings = '*, -application.*';
SELECT seen('application.secret'), result_json(spawn('SELECT count(*) FROM documents'));

-- A job's own jobs get what it got, the guard included.
\set nested 'SELECT result_json(spawn(''SELECT count(*) FROM documents'')) AS child'
SELECT result_json(spawn(:'nested'));
RESET asyncpool.inherit_settings;
SELECT outcome(spawn(:'nested'));

-- A setting local to an earlier transaction does not count.
RESET app.tenant;
RESET application.secret;
BEGIN;
SELECT set_config('app.tenant', 'acme', true), outcome(spawn('TABLE documents'));
COMMIT;
SELECT outcome(spawn('TABLE documents'));

RESET ROLE;
DROP OWNED BY regress_settings;
DROP ROLE regress_settings;
