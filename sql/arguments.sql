--
-- Arguments reach a job with their types and exact values.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

CREATE TYPE mood AS ENUM ('sad', 'happy');
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE TABLE person (id integer, gone integer, name text, tags text[]);
ALTER TABLE person DROP COLUMN gone;
INSERT INTO person VALUES (1, 'O''Neil, "Zoë" \', '{a,NULL,""}');

-- Each value goes to a scheduled and to a spawned job, alone and in a ROW().
-- They compare its binary form with the original's.
CREATE FUNCTION image(value anyelement) RETURNS text LANGUAGE sql AS
  $$ SELECT pg_typeof(value) || ' ' || record_send(ROW(value))::text $$;
CREATE TABLE sent (seq serial, label text, original text, ids bigint[]);
CREATE PROCEDURE send(label text, value anyelement) LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO sent (label, original, ids) VALUES (label, image(value), ARRAY[
    schedule('SELECT image($1)', value), schedule('SELECT image($2), $1', ROW(0, value)),
    spawn('SELECT image($1)', value), spawn('SELECT image($2), $1', ROW(0, value))]);
END
$$;

CALL send('bytea', '\x00ff005c'::bytea);
CALL send('NaN', 'NaN'::float8);
CALL send('numeric NaN', 'NaN'::numeric);
CALL send('numeric scale', 1.500);
CALL send('minus zero', '-0'::float8);
CALL send('least bigint', '-9223372036854775808'::bigint);
CALL send('empty text', ''::text);
CALL send('the word NULL', 'NULL'::text);
CALL send('text', E'a''b"c\\d\n日本語 $1'::text);
CALL send('padded', 'a '::char(4));
CALL send('NULL', NULL::integer);
CALL send('array', ARRAY[1, NULL, 3]);
CALL send('empty array', '{}'::text[]);
CALL send('array bounds', '[0:1][2:3]={{1,2},{3,4}}'::integer[]);
CALL send('enum', 'happy'::mood);
CALL send('domain', 5::positive);
CALL send('json', '{"b": 1,   "a": 1.0}'::json);
CALL send('range', '[1.5,2.5)'::numrange);
CALL send('infinity', 'infinity'::timestamptz);
CALL send('long text', repeat(md5('x'), 40000));
CALL send('row of NULLs', ROW(NULL, NULL, NULL)::person);
DO $$ DECLARE p person; BEGIN SELECT * INTO p FROM person; CALL send('table row', p); END $$;

-- The caller's output formats lose nothing.
SET extra_float_digits = -10;
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = 'sql_standard';
SET TimeZone = 'Asia/Kolkata';
CALL send('0.1', 0.1::float8);
CALL send('0.1 + 0.2', 0.1::float8 + 0.2::float8);
CALL send('real', 1.2345678::real);
CALL send('date', '03/04/2024'::date);
CALL send('dates', '{03/04/2024}'::date[]);
CALL send('timestamptz', '03/04/2024 01:02:03.456789'::timestamptz);
CALL send('interval', make_interval(days => -1, hours => -2));
CALL send('mixed interval', make_interval(months => -1, days => 2, secs => -0.000001));
RESET extra_float_digits;
SET DateStyle = 'ISO, MDY';

SELECT label, (SELECT count(*) FROM unnest(ids) id WHERE result_json(id) -> 0 ->> 'image' = original) AS exact
FROM sent ORDER BY seq;

-- Nor do the job's own.
SELECT result_json(spawn('SELECT extract(month FROM $1) AS month', '2024-04-03'::date,
                         settings => '{"DateStyle": "SQL, DMY"}'));

-- An untyped literal is text, and a bare NULL is one argument.
SELECT result_json(spawn('SELECT pg_typeof($1) AS a, pg_typeof($2) AS b, pg_typeof($3) AS c', ROW(42, 'eur', NULL)));
SELECT result_json(spawn('SELECT pg_typeof($1), $1 AS value', 'eur'));
SELECT result_json(spawn('SELECT $1 IS NULL AS is_null', NULL));
SELECT result_json(spawn('SELECT ($1).name', p)) FROM person p;

-- A cached plan does not carry one job's types or values to the next.
SELECT result_json(spawn('SELECT $1 / 2 AS half', 7)), result_json(spawn('SELECT $1 / 2 AS half', 7.0::float8));
SELECT count(*) FROM generate_series(1, 20) n WHERE result_json(spawn('SELECT $1 AS n', n)) -> 0 = jsonb_build_object('n', n);

-- Parameters can repeat, span statements and go to procedures.
CREATE PROCEDURE put_both(a text, b integer) LANGUAGE sql AS $$ SELECT put(a || b) $$;
SELECT wait(spawn('SELECT put($1 || $1); CALL put_both($1, $2)', ROW('x', 2))), traces();

-- The count must match.
SELECT error_of($$SELECT schedule('SELECT $1')$$);
SELECT error_of($$SELECT schedule('SELECT 1', 1)$$);
SELECT error_of($$SELECT spawn('SELECT $1, $2', ARRAY[1, 2])$$);
SELECT error_of($$SELECT spawn('SELECT $1', ROW(1, 2))$$);
SELECT error_of($$SELECT schedule('SELECT $1, $2', args_json => '[1]')$$);

-- args_json takes the types that the command needs.
CREATE TABLE typed (i bigint, t text, d date, b boolean, m mood, n numeric, j jsonb, a integer[], z integer);
SELECT schedule('INSERT INTO typed VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)',
  args_json => '[9007199254740993, "a\"b", "2024-04-03", true, "happy", 1.10, {"k": [1]}, [1, 2], null]') AS id \gset
SELECT wait(:id);
TABLE typed;
SELECT wait(spawn('CALL put_both($1, $2)', args_json => '["y", "3"]')), traces();
SELECT result_json(spawn('SELECT $1 AS untyped', args_json => '["x"]'));
SELECT result_json(spawn('SELECT 1 AS one', args_json => '[]'));
SELECT outcome(spawn('SELECT $1::integer', args_json => '["many"]'));
SELECT outcome(spawn('INSERT INTO typed (z) VALUES ($1::positive)', args_json => '[-1]'));

-- The view shows them as text.
SELECT schedule('SELECT $1, $2, $3', ROW(1, 'two', NULL::date)) AS id \gset
SELECT wait(:id), args FROM jobs WHERE id = :id;
