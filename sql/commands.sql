--
-- Whatever "psql -c" accepts runs as a job.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

-- Run a command as a spawned job and as a scheduled one.
CREATE PROCEDURE run(command text, INOUT spawned text DEFAULT NULL, INOUT scheduled text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
  id bigint := spawn(command);
BEGIN
  CALL watch(id, raise_error => false);
  spawned := outcome(id) || ': ' || traces();
  id := schedule(command);
  CALL watch(id, raise_error => false);
  scheduled := outcome(id) || ': ' || traces();
END
$$;
SET client_min_messages = warning;
\pset tuples_only on

-- Several statements are one transaction.
CALL run($$SELECT put('a'); SELECT put('b')$$);
CALL run($$SELECT put('a'); SELECT 1 / 0$$);
CALL run($$CREATE TABLE made (v text); INSERT INTO made VALUES ('ddl'); SELECT put(v) FROM made; DROP TABLE made$$);

-- Commands that refuse a transaction block.
CREATE TABLE wide AS SELECT n FROM generate_series(1, 10000) n;
CREATE INDEX wide_n ON wide (n);
CREATE MATERIALIZED VIEW summary AS SELECT count(*) FROM wide;
CREATE UNIQUE INDEX ON summary (count);
CALL run('VACUUM (ANALYZE) wide');
CALL run('VACUUM FULL wide');
CALL run('CREATE INDEX CONCURRENTLY ON wide (n)');
CALL run('REINDEX TABLE CONCURRENTLY wide');
CALL run('DROP INDEX CONCURRENTLY IF EXISTS wide_n');
CALL run('REFRESH MATERIALIZED VIEW CONCURRENTLY summary');
SELECT count(*), bool_and(indisvalid) FROM pg_index WHERE indrelid = 'wide'::regclass;
CALL run('SELECT 1; VACUUM wide');

-- Scripts and procedures with transactions of their own.
CALL run($$BEGIN; SELECT put('a'); COMMIT$$);
CALL run($$BEGIN; SELECT put('a'); ROLLBACK$$);
CALL run($$BEGIN; SELECT put('a'); COMMIT; BEGIN; SELECT put('b'); ROLLBACK; SELECT put('c')$$);
CALL run($$BEGIN; SELECT put('a'); COMMIT; SELECT put('b'); SELECT 1 / 0$$);
CALL run($$SELECT put('a'); COMMIT; SELECT put('b')$$);
CALL run($$BEGIN; SELECT put('a'); COMMIT AND CHAIN; SELECT put('b'); END$$);
CALL run($$BEGIN; SAVEPOINT s; SELECT put('a'); ROLLBACK TO s; SELECT put('b'); COMMIT$$);
CALL run($$BEGIN; SELECT put('left open')$$);
CALL run($$DO 'BEGIN PERFORM put(''a''); COMMIT; PERFORM put(''b''); ROLLBACK; PERFORM put(''c''); END'$$);
CREATE PROCEDURE in_steps(divisor integer) LANGUAGE plpgsql AS
  $$ BEGIN PERFORM put('first'); COMMIT; PERFORM put((1 / divisor)::text); END $$;
CALL run('CALL in_steps(1)');
CALL run('CALL in_steps(0)');

-- Isolation levels and read-only transactions.
CALL run($$BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT put(current_setting('transaction_isolation')); COMMIT$$);
CALL run($$SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT put(current_setting('transaction_isolation'))$$);
CALL run($$BEGIN READ ONLY; SELECT count(*) FROM wide; COMMIT$$);
CALL run($$BEGIN READ ONLY; SELECT put('a'); COMMIT$$);
CALL run($$BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE; SELECT 1; COMMIT$$);

-- Other statements.
CALL run($$LOCK TABLE wide; SELECT put('locked')$$);
CALL run($$PREPARE p (text) AS SELECT put($1); EXECUTE p ('prepared')$$);
CALL run($$CREATE OR REPLACE FUNCTION same(text) RETURNS text RETURN $1; SELECT put(same('body'))$$);
CALL run($$DECLARE c CURSOR FOR SELECT put('fetched'); FETCH c$$);
CALL run($$EXPLAIN ANALYZE SELECT put('explained')$$);
CALL run($$MERGE INTO sink USING (SELECT 'merged' AS v) s ON false WHEN NOT MATCHED THEN INSERT (v) VALUES (s.v)$$);
CALL run($$COPY sink (v) FROM PROGRAM 'echo copied'$$);
CALL run('DISCARD ALL');
SELECT error_of(format('SELECT %s(%L)', f, command))
FROM unnest('{schedule,spawn}'::text[]) f, unnest(ARRAY['', E' ;\n/* SELECT 1 */ -- SELECT 2', U&'\FEFF']) command;
SELECT code_of($$SELECT cron('empty', '@daily', '-- SELECT 1')$$),
       code_of($$SELECT schedule_graph('[{"command": " "}]')$$);
CALL run(U&'\FEFFSELECT put(''after a byte order mark'')');
SELECT error_of(format('SELECT schedule(%L)', command)) ~ 'DETAIL: .*U\+00A0' FROM (VALUES (U&'SELECT\00A01')) v(command);
SELECT error_of($$SELECT schedule('COPY wide TO STDOUT')$$);
SELECT error_of($$SELECT spawn('SELECT 1; COPY wide FROM STDIN')$$);

-- A parallel plan.
CALL run($$SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
           CREATE TEMP TABLE total AS SELECT sum(n) FROM wide; SELECT put(sum::text) FROM total$$);

-- An error at commit fails the job.
CREATE TABLE parent (id integer PRIMARY KEY);
CREATE TABLE child (id integer REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
CALL run($$INSERT INTO child VALUES (1); SELECT put('a')$$);
CALL run($$BEGIN; INSERT INTO child VALUES (1); SELECT put('a'); COMMIT$$);

-- Commands as people type them.
CREATE TABLE "Größe 表" ("naïve" integer);
INSERT INTO "Größe 表" VALUES (40);
SELECT label, result_json(spawn(command, 2)) FROM (VALUES
  ('clean', 'SELECT 40 + $1 AS n'),
  ('semicolons', '; SELECT 40 + $1 AS n;; '),
  ('comments', E'-- $2; COMMIT\nSELECT 40 /* $3; /* nested */ */ + $1 AS n; -- $4'),
  ('CRLF and blank lines', E'\r\n\r\nSELECT 40\r\n\t+ $1 AS n;\r\n\r\n'),
  ('dollar quotes', 'SELECT length($q$ $2; $q$ || $$$1$$) + 33 + $1 AS n'),
  ('strings and names', $c$SELECT length('$2;' || E'\'$3') + "$4" + $1 AS n FROM (SELECT 34 AS "$4") t$c$),
  ('a dollar in a name', 'SELECT a$2 + $1 AS n FROM (SELECT 40 AS a$2) t'),
  ('non-ASCII names', 'SELECT naïve + $1 AS n FROM "Größe 表"')) v(label, command);
