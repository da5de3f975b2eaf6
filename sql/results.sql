--
-- Waiting for jobs, and reading their rows and errors.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

-- The rows of the last statement, as often as wanted.
\set query 'SELECT 0; SELECT n, n::text || ''é'' AS t, nullif(n, 2) / 10::float8 AS f, ARRAY[n] AS a FROM generate_series(1, 3) n'
SELECT schedule(:'query') AS scheduled, spawn(:'query') AS spawned \gset
SELECT * FROM result(:scheduled) AS t(n integer, t text, f float8, a integer[]);
SELECT * FROM result(:spawned) AS t(n integer, t text, f float8, a integer[]);
SELECT result_json(:scheduled), result_json(:scheduled) = result_json(:spawned) AS same;
SELECT error_of(format('SELECT * FROM result(%s) AS t(n integer)', :scheduled));

-- Statements with no rows, with RETURNING, and utility statements with rows.
CREATE PROCEDURE answer(INOUT n integer) LANGUAGE sql AS 'SELECT 42';
CREATE TABLE shown AS SELECT seq, command, schedule(command) AS id FROM unnest(ARRAY[
  'SELECT 1 WHERE false', $$INSERT INTO sink (v) VALUES ('a'), ('b')$$,
  $$INSERT INTO sink (v) VALUES ('c') RETURNING v$$, 'SHOW DateStyle', 'CALL answer(NULL)',
  'EXPLAIN (COSTS OFF) SELECT 1', 'CREATE TABLE made ()', $$SELECT 1; SELECT 2 AS last$$,
  $$SELECT 1; DELETE FROM sink WHERE false$$, $$SELECT ROW(1, 'x')::sink AS r, '{"a": 1}'::jsonb AS j, NULL AS z$$
  ]) WITH ORDINALITY AS c(command, seq);
SELECT command, result_json(id) FROM shown ORDER BY seq;
SELECT command_tag, rows FROM shown JOIN jobs USING (id) ORDER BY seq;

-- Values come back exactly, whatever the formats of the job and the reader.
SELECT schedule($$SELECT 0.1::float8 + 0.2::float8, date '2024-04-03', interval '-1 day -2 hours', '\x00'::bytea$$,
  settings => '{"extra_float_digits": -5, "DateStyle": "SQL, DMY", "IntervalStyle": "sql_standard"}') AS id \gset
SELECT * FROM result(:id) AS t(f float8, d date, i interval, b bytea);

-- A result outlives the table that it came from.
CREATE TABLE toasted AS SELECT string_agg(md5(n::text), '') AS v FROM generate_series(1, 10000) n;
SELECT schedule('TABLE toasted') AS scheduled, spawn('TABLE toasted') AS spawned, md5(v) FROM toasted \gset
SELECT wait(ARRAY[:scheduled, :spawned]);
DROP TABLE toasted;
SELECT md5(a.v) = :'md5' AS scheduled, md5(b.v) = :'md5' AS spawned FROM result(:scheduled) a(v text), result(:spawned) b(v text);

-- One that is too large is dropped, and the job succeeds.
\set large 'SELECT repeat(''x'', 1000000) FROM generate_series(1, 17)'
SELECT schedule(:'large') AS scheduled, spawn(:'large') AS spawned \gset
SELECT outcome(:scheduled), outcome(:spawned);
SELECT rows FROM jobs WHERE id = :scheduled;
SELECT error_of(format('SELECT * FROM result(%s) AS t(v text)', :scheduled));
SELECT code_of(format('SELECT result_json(%s)', :spawned));
SELECT count(*) FROM result(spawn('SELECT repeat(''x'', 1000000) FROM generate_series(1, 15)')) AS t(v text);

-- A failure is raised again whole, with the job named in the context.
CREATE FUNCTION fail(code text) RETURNS void LANGUAGE plpgsql AS
  $$ BEGIN RAISE 'out of 100%% cheese' USING ERRCODE = code, DETAIL = 'Some detail.', HINT = 'Some hint.'; END $$;
SELECT schedule($$SELECT fail('XY123')$$, name => 'cheese') AS failed \gset
SELECT error_of(format('SELECT wait(%s)', :failed));
SELECT code_of(format('SELECT result_json(%s)', :failed)) AS result_json,
       code_of(format('SELECT * FROM result(%s) AS t(n integer)', :failed)) AS result,
       code_of($$SELECT wait(spawn('SELECT fail(''XY124'')'))$$) AS spawned;
CREATE FUNCTION context_of(id bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  context text;
BEGIN
  PERFORM wait(id);
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
  RETURN context;
END
$$;
SELECT c LIKE '%cheese%' AS has_name, c LIKE '%' || :failed || '%' AS has_id FROM context_of(:failed) c;
SELECT wait(:failed, raise_error => false), wait_any(:failed) = :failed AS wait_any;

-- The earliest failure wins over later ones and over cancellations.
SELECT schedule('SELECT 1', run_at => now() + '1 day') AS canceled \gset
SELECT cancel(:canceled);
CALL close_gate();
SELECT schedule($$SELECT gate(); SELECT fail('XY002')$$) AS later \gset
SELECT schedule($$SELECT fail('XY001')$$) AS earlier \gset
CALL await(format($$status(%s) = 'failed'$$, :earlier));
CALL open_gate();
SELECT code_of(format('SELECT wait(ARRAY[%s, %s, %s])', :canceled, :later, :earlier));
SELECT error_of(format('SELECT wait(ARRAY[%s, %s])', :id, :canceled));
SELECT code_of(format('SELECT result_json(%s)', :canceled));

-- Nothing is raised until all are final, and a timeout is no error.
SELECT schedule('SELECT 1', run_at => now() + '1 day') AS delayed \gset
SELECT wait(ARRAY[:failed, :delayed], '10ms'), wait(:delayed, '0'), wait(:id, '0');
SELECT wait_any(:delayed, '10ms') IS NULL AS timed_out, wait_any(ARRAY[:delayed, :id]) = :id AS the_final_one;
SELECT cancel(:delayed);

-- One id or an array, typed or not; repeats and empty arrays are harmless.
SELECT wait(:id), wait(:id::bigint), wait(:'id'), wait(ARRAY[:id, :id]), wait(format('{%s, %s}', :id, :spawned)),
       wait('{}'), wait('{}'::bigint[]);

-- watch() commits first, so it can wait for its own argument.
SET client_min_messages = warning;
TRUNCATE sink;
CALL watch(schedule($$SELECT put('watched')$$));
SELECT traces();
CALL watch(:failed, raise_error => false);
\set VERBOSITY sqlstate
CALL watch(:failed);
CALL watch(:canceled);
CALL watch(schedule('SELECT 1', task => 'results', run_at => now() + '1 day'), timeout => '10ms');
BEGIN;
CALL watch(:id);
ROLLBACK;
\set VERBOSITY default
SELECT code_of(format('CALL watch(%s)', :id)) AS in_a_function;
SELECT cancel(task('results'));
