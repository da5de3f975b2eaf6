--
-- schedule_graph() takes a whole graph or none of it.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

-- In any order, with names and earlier ids as dependencies.
SELECT schedule($$SELECT put('earlier')$$) AS earlier \gset
CREATE TABLE submitted AS SELECT * FROM schedule_graph(format('[
  {"name": "third", "command": "SELECT put($1)", "args": ["third"], "depends_on": ["second", "first", "second"]},
  {"name": "first", "command": "SELECT put(''first'')", "depends_on": [%s]},
  {"name": "second", "command": "SELECT put(($1::date + 1)::text)", "args_json": ["2024-02-28"], "depends_on": ["first"]}
  ]', :earlier)::jsonb);
SELECT wait(array_agg(id)), traces() FROM submitted;
SELECT s.name, j.name FROM submitted s JOIN jobs j USING (id) ORDER BY 1;

-- Names are optional, and so are jobs.
SELECT name IS NULL AS unnamed FROM schedule_graph('[{"command": "SELECT 1"}, {"command": "SELECT 2"}]');
SELECT * FROM schedule_graph('[]');

-- Keys are schedule()'s parameters; null and absence mean the call's default.
SELECT create_pool('graphs');
BEGIN;
CREATE TABLE keyed AS SELECT * FROM schedule_graph('[
  {"name": "absent", "command": "SELECT 1"},
  {"name": "given", "command": "SELECT $1", "args": [1], "task": "own task", "priority": -1, "pool": "default",
   "run_if": "always", "max_wait": "1s", "run_at": "2100-01-01 00:00+00", "timeout": "1 min", "max_attempts": 3,
   "retry_delay": "2s", "settings": {"work_mem": "9MB"}, "notify": "done", "dedupe_key": "d", "serial_key": "s"},
  {"name": "null", "command": "SELECT 1", "args": null, "task": null, "priority": null, "pool": null,
   "depends_on": null, "run_if": null, "max_wait": null, "run_at": null, "timeout": null, "max_attempts": null,
   "retry_delay": null, "settings": null, "notify": null, "dedupe_key": null, "serial_key": null}]',
  task => 'keys', priority => 4, pool => 'graphs');
SELECT j.name, task, priority, pool, run_if, run_at > '2099-01-01' IS TRUE AS later, timeout, max_attempts, dedupe_key, serial_key
FROM keyed JOIN jobs j USING (id) ORDER BY 1;
ROLLBACK;

-- A cycle of three among eleven: the message names those three alone.
SELECT error_of($$SELECT schedule_graph(jsonb_agg(jsonb_build_object(
    'name', name, 'command', 'SELECT put(''ran'')', 'depends_on', depends_on::text[])), pool => 'graphs')
  FROM (VALUES ('tail', '{after}'), ('after', '{c}'), ('root', '{}'), ('before', '{root}'), ('a', '{before,b}'),
               ('b', '{side,c}'), ('c', '{a}'), ('side', '{root}'), ('x', '{}'), ('y', '{x}'), ('z', '{y,b}')) v(name, depends_on)$$);

SELECT jobs, error_of(format($$SELECT schedule_graph(%L, pool => 'graphs')$$, jobs)) FROM unnest(ARRAY[
  '[{"name": "me", "command": "SELECT 1", "depends_on": ["me"]}]',
  '[{"name": "twin", "command": "SELECT 1"}, {"name": "twin", "command": "SELECT 2"}]',
  '[{"command": "SELECT 1", "depends_on": ["nobody"]}]',
  '[{"command": "SELECT 1", "depends_on": [999999999]}]',
  '[{"command": "SELECT 1", "depends_on": [1.5]}]',
  '[{"command": "SELECT 1", "depends_on": [null]}]',
  '[{"command": "SELECT 1", "depends_on": "a"}]',
  '[{"command": "SELECT 1", "prioritty": 1}]',
  '[{"command": "SELECT 1", "scoped": true}]',
  '[{"command": "SELECT 1", "priority": "high"}]',
  '[{"command": "SELECT 1", "priority": 2147483648}]',
  '[{"command": "SELECT 1", "timeout": "soon"}]',
  '[{"command": "SELECT 1", "run_at": "some day"}]',
  '[{"command": "SELECT 1", "max_attempts": 0}]',
  '[{"command": "SELECT $1", "args": 1}]',
  '[{"command": "SELECT $1", "args": []}]',
  '[{"command": "SELECT 1"}, {"name": "idle"}]',
  '[{"command": "SELECT 1"}, {"command": "SELEC 1"}]',
  '[{"command": "SELECT 1"}, {"command": "SELECT 1", "pool": "nowhere"}]',
  '[{"command": ["SELECT 1"]}]',
  '["SELECT 1"]', '{"command": "SELECT 1"}', 'null', NULL]) jobs;

-- A graph that can never fit.
SELECT alter_pool('graphs', queue_capacity => 2);
SELECT error_of($$SELECT schedule_graph('[{"command": "SELECT"}, {"command": "SELECT"}, {"command": "SELECT"}]', pool => 'graphs')$$);

SELECT queue_depth, (SELECT count(*) FROM jobs WHERE pool = 'graphs') AS jobs, traces() FROM stat_pools WHERE pool = 'graphs';
SELECT drop_pool('graphs');

-- A duration is read in the only way that it can be, or refused.
CREATE FUNCTION timeout_of(value jsonb) RETURNS interval LANGUAGE plpgsql AS $$
DECLARE
  job bigint := (SELECT id FROM schedule_graph(jsonb_build_array(jsonb_build_object('command', 'SELECT', 'timeout', value))));
BEGIN
  RETURN (SELECT timeout FROM jobs WHERE id = job);
END
$$;
SELECT value, timeout_of(value) FROM jsonb_array_elements(
  '["30000 ms", "1h30m", "1.5 hours", "1 day, 2 hours", "02:00:00", "PT90S", "1 2:03:04", "+0-1 +1 +2:00:00", "@ 5 mins"]') value;
SELECT timeout_of('" 5\u00a0minutes\n"') AS pasted;
SELECT error_of(format('SELECT timeout_of(%L)', value)) FROM jsonb_array_elements(
  '[30000, "30", 0.5, "1 hour 30", "1,5 hours", "05:00", "3M"]') value;
SELECT split_part(error_of(format($$SELECT schedule_graph('[{"command": "SELECT", %s}]')$$, option)), E'\n', 1) AS error
FROM unnest(ARRAY['"retry_delay": 500', '"max_wait": 10', '"retry_delay": 0, "max_wait": 0',
                  '"run_at": 1799991231', '"dedupe_key": true', '"notify": false']) option;
SELECT drain();
