--
-- A stored value means the same under any settings, and in any form in which it
-- is read.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers
\pset tuples_only on

-- Names of objects do not depend on the job's search path, or the reader's.
CREATE SCHEMA elsewhere;
CREATE TABLE elsewhere.twin ();
CREATE TABLE twin ();
CREATE DOMAIN relation AS regclass;
CREATE TYPE located AS (tables relation[], kind regtype);
SELECT schedule($$SELECT 'twin'::regclass AS one, ARRAY['twin'::regclass] AS many, ROW('twin'::regclass) AS anonymous,
                         ROW('{twin}', 'twin')::scratch.located AS nested$$,
                settings => '{"search_path": "elsewhere", "quote_all_identifiers": true}') AS id \gset
SELECT * FROM result(:id) AS t(one regclass, many regclass[], anonymous text, nested located);
SELECT result_json(:id);
SELECT result_json(spawn('SELECT ($1).tables[1]::oid = $2 AS same', ROW(ROW('{twin}', 'twin')::located, 'twin'::regclass::oid),
                         settings => '{"search_path": "elsewhere"}'));
SET search_path = elsewhere, asyncpool;
SELECT result_json(:id);
SET search_path = scratch, asyncpool;

-- Once the object is gone, no namesake takes its place.
DROP TABLE elsewhere.twin;
DROP SCHEMA elsewhere;
SELECT code_of(format('SELECT * FROM result(%s) AS t(one regclass, many text, anonymous text, nested text)', :id)) <> 'no error';
SELECT result_json(:id) -> 0 -> 'one';
CREATE TEMPORARY TABLE twin ();
SELECT outcome(spawn('SELECT $1', 'twin'::regclass));
DROP TABLE pg_temp.twin;

-- Settings that change what an input function accepts
SELECT schedule($$SELECT ($1)[1] IS NULL AS is_null, $1 AS v, $2 AS b, current_setting('array_nulls')$$,
                ROW(ARRAY[NULL, 'NULL'], '\x005c'::bytea), settings => '{"array_nulls": false, "bytea_output": "escape"}') AS id \gset
SET array_nulls = off;
SELECT result_json(:id);
SELECT v[1] IS NULL, b FROM result(:id) AS t(is_null boolean, v text[], b bytea, setting text);
RESET array_nulls;

-- result_json() gives what to_jsonb() gives the reader.
CREATE TYPE mood AS ENUM ('sad', 'happy');
CREATE TYPE span AS (length interval, m mood);
CREATE FUNCTION differences(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  direct jsonb;
  stored jsonb := result_json(spawn(query, settings => '{"TimeZone": "Asia/Tokyo", "bytea_output": "escape"}'));
BEGIN
  EXECUTE format('SELECT jsonb_agg(q) FROM (%s) q', query) INTO direct;
  RETURN CASE WHEN stored = direct THEN 'none' ELSE format('%s, not %s', stored, direct) END;
END
$$;
SET IntervalStyle = 'sql_standard';
SET DateStyle = 'German';
SELECT n, differences(query) FROM unnest(ARRAY[
  $$SELECT interval '1 day 2 hours' AS a, ARRAY[interval '1 day 2 hours'] AS b, ROW('1 day', 'sad')::span AS c$$,
  $$SELECT date '2027-01-31' AS a, timestamptz '2027-01-31 09:00Z' AS b, tstzrange('2027-01-31 09:00Z', NULL) AS c,
           datemultirange(daterange('2027-01-31', NULL)) AS d, timetz '09:00+01' AS e$$,
  $$SELECT '\x005c'::bytea AS a, 12::money AS b, 'NaN'::float8 AS c, 'twin'::regclass AS d, pg_typeof('sad'::mood) AS e$$,
  $$SELECT 'null'::jsonb AS a, '"x"'::json AS b, NULL::record AS c, point(1, 2) AS d, '1 2'::int2vector AS e$$,
  $$SELECT ROW(1, 'a "b" \', NULL, '', true, interval '1 day', 'sad'::mood, ARRAY[1], '{"k": 1}'::jsonb) AS a, ROW() AS b$$,
  $$SELECT r FROM (SELECT 1 AS x, ROW(2, ROW('1 day', 'sad')::span) AS y) r$$,
  $$SELECT ARRAY[[ROW(1, ARRAY[ROW('a')]), NULL], [ROW(true), ROW(2, 3)]] AS a, ARRAY[]::record[] AS b$$,
  $$SELECT CASE n WHEN 1 THEN ROW(n) WHEN 2 THEN ROW('x', n) END AS a FROM generate_series(1, 3) n$$,
  $$SELECT array_agg(r) AS a FROM (SELECT n, -n AS m FROM generate_series(1, 3) n) r$$]) WITH ORDINALITY AS q(query, n);
SET IntervalStyle = 'postgres';
SET DateStyle = 'ISO, MDY';

-- A job that is copied from the view gives what the original gave.
CREATE DOMAIN document AS jsonb;
CREATE TABLE originals AS SELECT * FROM unnest(ARRAY[
  schedule($$SELECT $1::jsonb -> 'a' AS v$$, '{"a": [1]}'::jsonb),
  schedule($$SELECT $1 ->> 'a' AS v$$, '{"a": "x"}'::jsonb),
  schedule('SELECT jsonb_typeof($1) AS v', '"5"'::jsonb),
  schedule('SELECT json_typeof($1) AS v', '5'::json),
  schedule('SELECT jsonb_array_length($1) + $2 AS v', ROW('[1, 2]'::document, 1)),
  schedule('SELECT $1::jsonb[] AS v', ARRAY['{"a": 1}'::jsonb]),
  schedule('SELECT $1::span AS v', ROW('1 day', 'sad')::span)]) WITH ORDINALITY AS o(id, n);
SELECT args, result_json(id), result_json(spawn(command, args_json => args)) = result_json(id)
FROM originals JOIN jobs USING (id) ORDER BY n;

-- JSON that jsonb cannot hold does not spoil the view.
SELECT schedule('SELECT $1::text', '"\u0000"'::json) AS id \gset
SELECT wait(:id), args FROM jobs WHERE id = :id;
