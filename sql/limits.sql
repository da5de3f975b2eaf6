--
-- Each stated limit is reached, and refused one step further.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SET client_min_messages = error;
-- Jobs are undone, so that only their checks are paid for.
CREATE FUNCTION limit_of(template text, size integer, OUT at_limit text, OUT past_it text) LANGUAGE plpgsql AS $$
BEGIN
  at_limit := replace(code_of(format(template, size) || '; SELECT 1 / 0'), '22012', 'accepted');
  past_it := error_of(format(template, size + 1));
END
$$;
-- Text that does not compress, as an index entry must hold it.
CREATE FUNCTION noise(bytes integer) RETURNS text LANGUAGE sql AS
  $$ SELECT left(string_agg(md5(n::text), ''), bytes) FROM generate_series(1, bytes / 32 + 1) n $$;

SELECT what, l.* FROM (VALUES
  ('command', $$SELECT schedule(rpad('SELECT', %s))$$, 16 * 1024 * 1024),
  ('name', $$SELECT schedule('SELECT', name => noise(%s))$$, 1024),
  ('name, in bytes', $$SELECT schedule('SELECT', name => repeat('é', %s))$$, 512),
  ('task', $$SELECT schedule('SELECT', task => noise(%s))$$, 1024),
  ('task of a graph', $$SELECT schedule_graph('[{"command": "SELECT"}]', noise(%s))$$, 1024),
  ('name in a graph', $$SELECT schedule_graph(jsonb_build_array(jsonb_build_object('command', 'SELECT', 'name', noise(%s))))$$, 1024),
  ('dedupe_key', $$SELECT schedule('SELECT', dedupe_key => noise(%s))$$, 1024),
  ('serial_key', $$SELECT schedule('SELECT', serial_key => noise(%s))$$, 1024),
  ('notify', $$SELECT schedule('SELECT', notify => noise(%s))$$, 63),
  ('cron name', $$SELECT cron(noise(%s), '@daily', 'SELECT')$$, 1024),
  ('pool name', $$SELECT create_pool(noise(%s))$$, 63),
  ('arguments, in MB', $$SELECT schedule('SELECT $1, $2', ROW(repeat('x', 32000000), repeat('y', %s * 1000000)))$$, 35),
  ('settings, in 100 kB', $$SELECT schedule('SELECT', settings => jsonb_build_object('a.b', repeat('x', %s * 100000)))$$, 10)
  ) v(what, template, size), limit_of(template, size) l;

-- At the limit, these dependencies are refused only for being unknown.
SELECT * FROM limit_of($$SELECT schedule('SELECT', depends_on => ARRAY(SELECT generate_series(1, %s) + 1000000000))$$, 1000000);
SELECT error_of($$SELECT schedule_graph(('[{}' || repeat(',{}', 1000000) || ']')::jsonb)$$);

-- The largest command and large arguments do run.
SELECT schedule(lpad('SELECT length($1)', 16 * 1024 * 1024), repeat('x', 20000000)) AS scheduled,
       spawn(lpad('SELECT length($1)', 16 * 1024 * 1024), repeat('x', 20000000)) AS spawned \gset
SELECT result_json(:scheduled), result_json(:spawned), remove(ARRAY[:scheduled, :spawned]);

-- A huge error and a huge progress message fail nothing else.
SELECT schedule($$DO 'BEGIN PERFORM report_progress(1, 2, repeat(''é'', 1000000)); RAISE ''%'', repeat(''é'', 1000000); END'$$) AS id \gset
SELECT outcome(:id);
SELECT error_message ~ '^é{100}' AS message, progress_message ~ '^é{10}' AS progress FROM jobs WHERE id = :id;
