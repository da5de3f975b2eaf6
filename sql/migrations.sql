--
-- A stored row means the same after its type has been altered, or is refused.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers
\pset tuples_only on

SELECT create_pool('later');
CREATE TABLE stored (seq serial, label text, argument bigint, result bigint);

-- Stores a value twice: as a pending job's argument, and as a finished job's result.
CREATE PROCEDURE store(label text, value anyelement) LANGUAGE plpgsql AS $$
DECLARE
  finished bigint := schedule('SELECT $1 AS v', value);
BEGIN
  PERFORM stop('later');
  INSERT INTO stored (label, argument, result)
  VALUES (label, schedule('SELECT to_jsonb($1) AS v', value, pool => 'later'), finished);
  COMMIT;
  PERFORM wait(finished);
END
$$;
CREATE FUNCTION value_of(job bigint) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(nullif(error_of(format('SELECT result_json(%s)', job)), 'no error'), (result_json(job) -> 0 -> 'v')::text)
$$;
CREATE FUNCTION read_back() RETURNS TABLE (label text, argument text, result text) LANGUAGE sql AS $$
  WITH taken AS (DELETE FROM stored RETURNING *)
  SELECT label, value_of(argument), coalesce(nullif(value_of(result), value_of(argument)), 'the result agrees')
  FROM taken ORDER BY seq
$$;

-- One field goes and another comes, at every depth.
CREATE TABLE item (id integer, qty integer, price integer);
CREATE DOMAIN priced AS item CHECK ((VALUE).price > 0);
CREATE TYPE items AS RANGE (subtype = item);
CREATE TYPE basket AS (note text, first item, rest priced[]);
CALL store('row', ROW(1, 7, 30)::item);
CALL store('null', NULL::item);
CALL store('domain', ROW(1, 7, 30)::item::priced);
CALL store('array', '[0:1][1:2]={{"(1,7,30)",NULL},{"(2,,40)","(,,)"}}'::item[]);
CALL store('range', items(ROW(1, 7, 30), NULL));
CALL store('empty range', 'empty'::items);
CALL store('multirange', items_multirange(items(ROW(1, 7, 30), ROW(2, 8, 40)), items(ROW(5, 9, 50), NULL)));
CALL store('nested', ROW(E'a "b", \\ (c) {d}', ROW(1, 7, 30), ARRAY[ROW(2, 8, 40)::item::priced])::basket);
CALL store('empty text', ROW('', NULL, '{}')::basket);
SELECT spawn('SELECT ($1).price AS v', ROW(1, 7, 30)::item, pool => 'later') AS spawned,
       schedule('SELECT ROW(1, 7, 30)::item AS v') AS returned,
       schedule($$SELECT ROW('x', ROW(1, 7, 30)::item) AS v$$) AS in_record \gset
SET client_min_messages = warning;
SELECT cron('migrated', '@yearly', 'SELECT ($1).price AS v', ROW(1, 7, 30)::item), wait(ARRAY[:returned, :in_record]);
ALTER TABLE item DROP qty, ADD discount integer;
SELECT start('later');
SELECT * FROM read_back();
SELECT cron_run('migrated') AS fired \gset
SELECT value_of(:spawned), value_of(:fired), value_of(:in_record), uncron('migrated');
SELECT (v).price, (v).discount IS NULL FROM result(:returned) AS t(v item);

-- The view gives the row as its type now is, so that a copy of the job agrees.
SELECT args, value_of(spawn('SELECT ($1::item).price AS v', args_json => args)) FROM jobs WHERE id = :spawned;

-- A column list may ask for another row type: by name if that can be done, else by position.
CREATE TYPE reversed AS (price integer, qty integer, id integer);
CREATE TYPE triple AS (a integer, b integer, c integer);
SELECT r.v, t.v, x.v FROM result(:returned) r(v reversed), result(:returned) t(v triple), result(:returned) x(v text);

-- An anonymous record goes by position, which cannot be done once a row in it has changed.
CREATE TYPE tagged AS (tag text, i item);
SELECT error_of(format('SELECT * FROM result(%s) AS t(v tagged)', :in_record));
SELECT * FROM result(spawn($$SELECT ROW('x', ROW(1, 30, 5)::item)$$)) AS t(v tagged);

-- Other migrations, each of a table of its own.
CREATE PROCEDURE migrate(label text, fields text, value text, change text) LANGUAGE plpgsql AS $$
DECLARE
  finished bigint;
BEGIN
  EXECUTE format('CREATE TABLE %I (%s)', label, fields);
  PERFORM stop('later');
  COMMIT;
  EXECUTE format($q$INSERT INTO stored (label, argument, result)
    VALUES (%1$L, schedule('SELECT to_jsonb($1) AS v', %2$L::%1$I, pool => 'later'), schedule('SELECT $1 AS v', %2$L::%1$I))
    RETURNING result$q$, label, value) INTO finished;
  COMMIT;
  PERFORM wait(finished);
  EXECUTE replace(change, '@', format('ALTER TABLE %I', label));
END
$$;
CREATE TYPE mood AS ENUM ('sad', 'happy');
CALL migrate('added', 'a int', '(1)', '@ ADD b int DEFAULT 5');
CALL migrate('dropped', 'a int, b int', '(1,2)', '@ DROP a');
CALL migrate('was_empty', '', '()', '@ ADD a int');
CALL migrate('replaced', 'a int, b int', '(1,2)', '@ DROP b, ADD c int');
CALL migrate('moved', 'a int, b int', '(1,2)', '@ DROP a; @ ADD a int');
CALL migrate('renamed', 'a int, b int', '(1,2)', '@ RENAME b TO c');
CALL migrate('swapped', 'a int, b int', '(1,2)', '@ RENAME a TO x; @ RENAME b TO a; @ RENAME x TO b');
CALL migrate('usurped', 'id int', '(1)', '@ RENAME id TO old_id; @ ADD id int');
CALL migrate('succeeded', 'a int, b int', '(1,2)', '@ DROP b; @ RENAME a TO b');
CALL migrate('new_name', 'a int', '(1)', '@ ADD b int; @ RENAME TO newer_name');
CALL migrate('widened', 'a int, b int, c text', '(1,2,sad)', '@ ALTER a TYPE numeric, ALTER b TYPE text, ALTER c TYPE mood USING c::mood');
CALL migrate('narrowed', 'a bigint', '(5000000000)', '@ ALTER a TYPE int');
CALL migrate('in_cents', 'a numeric', '(12)', '@ ALTER a TYPE bigint USING a * 100');
CALL migrate('zone_lost', 'a timestamptz', '(2027-01-31 23:00Z)', '@ ALTER a TYPE timestamp');
CALL migrate('time_lost', 'a timestamptz[]', '({2027-01-31 23:00Z})', '@ ALTER a TYPE date[]');
CALL migrate('zone_gained', 'a timestamp', '(2027-01-31 23:00)', '@ ALTER a TYPE timestamptz');
CALL migrate('parsed', 'a text', '(1/2/2027)', '@ ALTER a TYPE date USING a::date');
CALL migrate('trimmed', 'a char(5)', '(ab)', '@ ALTER a TYPE text');
CALL migrate('masked', 'a inet', '(192.0.2.1)', '@ ALTER a TYPE text');
CALL migrate('doubled', 'a real', '(0.1)', '@ ALTER a TYPE float8');
CALL migrate('recast', 'days int', '(30)', $$@ ALTER days TYPE interval USING days * interval '1 day'$$);
CALL migrate('recast_null', 'days int', '()', $$@ ALTER days TYPE interval USING days * interval '1 day'$$);
CALL migrate('relabeled', 'm mood', '(happy)', $$ALTER TYPE mood RENAME VALUE 'happy' TO 'glad'$$);
CALL migrate('gone', 'a int', '(1)', 'DROP TABLE gone');
SELECT start('later');
SELECT * FROM read_back();

-- An enum's label is followed when it is renamed, even if another takes its name.
CREATE TYPE size AS ENUM ('s', 'm', 'l');
CREATE TYPE sizes AS RANGE (subtype = size);
CREATE TYPE shirt AS (fits size[], made sizes_multirange);
CALL store('label', 'm'::size);
CALL store('labels', '[0:3]={s,m,NULL,l}'::size[]);
CALL store('nested labels', ROW('{l}', '{[s,m]}')::shirt);
ALTER TYPE size RENAME VALUE 'm' TO 'a "medium"';
ALTER TYPE size RENAME VALUE 'l' TO 'null';
ALTER TYPE size ADD VALUE 'm';
SELECT start('later');
SELECT * FROM read_back();

-- result_json() gives a value that its type would not accept as input.
CREATE DOMAIN positive AS integer;
CREATE DOMAIN required AS integer NOT NULL DEFAULT 0;
CREATE TABLE legacy AS SELECT (-1)::positive AS n, 'glad'::mood AS m;
ALTER DOMAIN positive ADD CHECK (VALUE > 0) NOT VALID;
ANALYZE pg_class;
SELECT schedule('SELECT l, ARRAY[l] AS ls, ARRAY[n] AS ns, ROW(m) AS r FROM legacy l') AS id \gset
SELECT result_json(:id);
ALTER TABLE legacy ADD must required;
ALTER TYPE mood RENAME VALUE 'glad' TO 'merry';
SELECT result_json(:id);
SELECT result_json(spawn($$SELECT s FROM pg_stats s WHERE tablename = 'pg_class' AND attname = 'relkind'$$)) -> 0 -> 's' -> 'attname';

-- A type that changes between two rows of a result leaves no mixture behind.
CREATE TABLE shifty (a integer, b integer);
CREATE FUNCTION shift(n integer) RETURNS integer LANGUAGE plpgsql AS
  $$ BEGIN IF n = 2 THEN ALTER TABLE shifty DROP a, ADD c integer; END IF; RETURN n; END $$;
SELECT outcome(spawn('SELECT $1, shift(n) FROM generate_series(1, 2) n', ROW(1, 2)::shifty));

SELECT drop_pool('later');
