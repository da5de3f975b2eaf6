--
-- Each job gets a clean session, and a cached plan never changes its meaning.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SELECT create_pool('session', min_workers => 1, max_workers => 1);
CREATE FUNCTION run(command text) RETURNS jsonb LANGUAGE sql AS
  $$ SELECT result_json(spawn(command, pool => 'session')) -> 0 $$;

CREATE SEQUENCE counter;
CREATE VIEW leftovers AS SELECT
  (SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()) AS temp_tables,
  (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AS locks,
  (SELECT count(*) FROM pg_prepared_statements) AS prepared,
  (SELECT count(*) FROM pg_cursors WHERE name = 'c') AS cursors,
  (SELECT count(*) FROM pg_listening_channels()) AS channels,
  current_setting('work_mem') = '77MB' AS work_mem,
  coalesce(current_setting('left.behind', true), '') AS custom,
  current_setting('search_path') AS search_path,
  current_setting('transaction_isolation') AS isolation,
  current_user = session_user AS own_role,
  code_of('SELECT lastval()') AS lastval,
  code_of($$SELECT currval('scratch.counter')$$) AS currval;

CREATE ROLE regress_session_other;
\set litter 'SET work_mem = ''77MB''; SET "left".behind = 1; CREATE TEMP TABLE t (); SELECT pg_advisory_lock(1), nextval(''counter''); PREPARE p AS SELECT 1; DECLARE c CURSOR WITH HOLD FOR SELECT 1; LISTEN channel; SET default_transaction_isolation = serializable; SET search_path = public; SET ROLE regress_session_other'

SELECT run('TABLE leftovers') AS clean \gset
SELECT * FROM jsonb_each_text(:'clean') ORDER BY 1;

-- After a job that succeeds, one that fails, and one that hides it in a function.
SELECT spawn(:'litter', pool => 'session') AS id \gset
SELECT outcome(:id), run('TABLE leftovers') = :'clean' AS clean;
SELECT schedule(:'litter', pool => 'session') AS id \gset
SELECT outcome(:id), run('TABLE leftovers') = :'clean' AS clean;
SELECT spawn(:'litter' || '; COMMIT; SELECT 1 / 0', pool => 'session') AS id \gset
SELECT outcome(:id), run('TABLE leftovers') = :'clean' AS clean;
CREATE FUNCTION hidden(statements text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  piece text;
BEGIN
  FOREACH piece IN ARRAY string_to_array(statements, '; ') LOOP
    EXECUTE piece;
  END LOOP;
END
$$;
SELECT spawn('SELECT hidden($1)', :'litter'::text, pool => 'session') AS id \gset
SELECT outcome(:id), run('TABLE leftovers') = :'clean' AS clean;

-- One piece at a time, so that no piece is cleaned only for another's sake.
SELECT piece, outcome(spawn(piece, pool => 'session')), run('TABLE leftovers') = :'clean' AS clean
FROM unnest(string_to_array(:'litter', '; ') || ARRAY[
  'SELECT pg_advisory_lock(1)', 'SELECT nextval(''counter'')', 'SELECT set_config(''work_mem'', ''77MB'', false)',
  'SET SESSION AUTHORIZATION regress_session_other']) piece;

-- A job's settings end with it.
SELECT wait(spawn('SELECT 1', pool => 'session', settings => '{"work_mem": "77MB", "left.behind": "1"}')),
       run('TABLE leftovers') = :'clean' AS clean;

-- A warm worker runs the body that the submitting transaction installed.
CREATE PROCEDURE versioned() LANGUAGE plpgsql AS $$ BEGIN END $$;
DO $$
DECLARE
  id bigint;
BEGIN
  FOR n IN 1..300 LOOP
    EXECUTE format('CREATE OR REPLACE PROCEDURE versioned() LANGUAGE plpgsql AS %L',
                   format('BEGIN PERFORM put((%s)::text); END', n));
    id := schedule('CALL versioned()', pool => 'session');
    COMMIT;
    PERFORM wait(id);
  END LOOP;
END
$$;
SELECT count(*), bool_and(v = seq::text) AS always_new FROM sink;

-- The same text after the table changes shape, is replaced, or is another.
CREATE TABLE shape AS SELECT 1 AS a;
SELECT DISTINCT run('SELECT * FROM shape') FROM generate_series(1, 10);
ALTER TABLE shape ADD b text DEFAULT 'added';
SELECT run('SELECT * FROM shape');
DROP TABLE shape;
CREATE TABLE shape AS SELECT 'replaced' AS c;
SELECT run('SELECT * FROM shape');
CREATE SCHEMA elsewhere CREATE VIEW shape AS SELECT 'elsewhere' AS d;
SET search_path = elsewhere, scratch, asyncpool;
SELECT run('SELECT * FROM shape');
SET search_path = scratch, asyncpool;
SELECT run('SELECT * FROM shape');
DROP VIEW elsewhere.shape;
DROP SCHEMA elsewhere;

-- Literals are read anew under each job's settings and at each job's time.
\set literals 'SELECT ''01/02/2024''::date::text AS d, extract(epoch FROM ''1970-01-01''::timestamptz)::int AS t'
SELECT run(:'literals');
SET DateStyle = 'ISO, DMY';
SELECT run(:'literals');
SET TimeZone = 'Etc/GMT+1';
SELECT run(:'literals');
SELECT count(DISTINCT run($$SELECT 'now'::timestamptz$$)) FROM generate_series(1, 10);
SELECT count(DISTINCT run($$SELECT statement_timestamp()$$)) FROM generate_series(1, 10);

-- The types that args_json takes follow the table.
CREATE TABLE retyped (v integer);
SELECT wait(spawn('INSERT INTO retyped VALUES ($1)', args_json => '["1"]', pool => 'session'));
ALTER TABLE retyped ALTER v TYPE text;
SELECT wait(spawn('INSERT INTO retyped VALUES ($1)', args_json => '["one"]', pool => 'session'));
TABLE retyped;

-- A job cannot become more than the role that submitted it.
CREATE ROLE regress_session_user LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO regress_session_user;
SELECT session_user AS superuser \gset
SET ROLE regress_session_user;
SELECT run('RESET ROLE; RESET SESSION AUTHORIZATION; SELECT current_user, session_user');
SELECT outcome(spawn(format('SET SESSION AUTHORIZATION %I', :'superuser'))) AS set_authorization,
       outcome(spawn(format('SET ROLE %I', :'superuser'))) AS set_role;
SELECT command, outcome(spawn(command)) FROM unnest(ARRAY[
  'UPDATE asyncpool.job SET command = ''SELECT 1''', 'DELETE FROM asyncpool.job_state',
  'TRUNCATE asyncpool.pool', 'DELETE FROM asyncpool.cron_entry', 'SELECT setval(''asyncpool.id_limit'', 1)']) command;
RESET ROLE;

SELECT drop_pool('session');
DROP OWNED BY regress_session_user;
DROP ROLE regress_session_user, regress_session_other;
