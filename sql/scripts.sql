--
-- A cached statement means what it would if it were parsed when its turn comes.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SELECT create_pool('scripts', min_workers => 1, max_workers => 1);

-- Runs a command once for each argument, in order, and gives the results.
CREATE FUNCTION each_of(command text, VARIADIC arguments text[]) RETURNS SETOF text
LANGUAGE sql AS $$
  SELECT result_json(spawn(command, argument, pool => 'scripts')) -> 0 ->> 'v'
  FROM unnest(arguments) argument
$$;

-- Each statement gets its arguments, and sees what those before it have done.
SELECT each_of($$ INSERT INTO sink (v) VALUES ($1); SELECT traces() AS v $$, 'a', 'b', 'c', 'd');
SELECT each_of($$ BEGIN; SELECT put($1); ROLLBACK; SELECT put($1 || $1); SELECT traces() AS v $$,
               'a', 'b', 'c', 'd');

-- A setting that an earlier statement changes, in only one of the jobs
SELECT each_of($$ SELECT set_config('TimeZone', $1, true);
                  SELECT extract(epoch FROM timestamptz '1970-01-01')::integer AS v $$,
               'UTC', 'UTC', 'UTC', 'Etc/GMT+1', 'UTC');
SELECT each_of($$ SELECT set_config('quote_all_identifiers', $1, true); SELECT quote_ident('a') AS v $$,
               'off', 'off', 'off', 'on', 'off');

-- A name that an earlier statement hides, likewise
CREATE TABLE shown AS SELECT 'permanent' AS v;
CREATE FUNCTION hide(wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF wanted::boolean THEN
    CREATE TEMP TABLE shown ON COMMIT DROP AS SELECT 'temporary' AS v;
  END IF;
END
$$;
SELECT each_of('SELECT hide($1); TABLE shown', 'no', 'no', 'no', 'yes', 'no');

-- A table that does not exist until the command has made it
SELECT each_of($$ CREATE TABLE made AS SELECT $1 AS v; SELECT put(v) FROM made; DROP TABLE made;
                  SELECT traces() AS v $$, 'a', 'b', 'c');

-- A procedure that commits
CREATE PROCEDURE twice(INOUT v text) LANGUAGE plpgsql AS $$
BEGIN
  COMMIT;
  v := v || v;
END
$$;
SELECT each_of('CALL twice($1)', 'a', 'b', 'c', 'd');

SELECT drop_pool('scripts');
