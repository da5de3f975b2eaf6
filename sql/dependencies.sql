--
-- What a job's end means for those that depend on it.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

-- C needs A and B, B needs A, and A fails: each is canceled once.
SELECT create_pool('dependencies');
SELECT count(*) FROM schedule_graph('[
  {"name": "A", "command": "SELECT 1 / 0"},
  {"name": "B", "command": "SELECT put(''B'')", "depends_on": ["A"]},
  {"name": "C", "command": "SELECT put(''C'')", "depends_on": ["A", "B"]}]', task => 'shortcut', pool => 'dependencies');
SELECT * FROM outcomes(task('shortcut'));
SELECT name, attempts, started_at IS NULL AS never_started, masked(error_message) AS message, masked(error_detail) AS detail
FROM jobs WHERE task = 'shortcut' ORDER BY name;
SELECT jobs_failed, jobs_canceled, traces() FROM stat_pools WHERE pool = 'dependencies';
SELECT drop_pool('dependencies');

-- A chain added later is canceled at once, with the root's error.
CREATE FUNCTION add_chain(task text, under bigint) RETURNS bigint LANGUAGE sql AS $$
  SELECT count(*) FROM schedule_graph(jsonb_build_array(
    jsonb_build_object('name', 'first', 'command', 'SELECT put(''first'')', 'depends_on', ARRAY[under]),
    '{"name": "second", "command": "SELECT put(''second'')", "depends_on": ["first"]}'::jsonb), task)
$$;
SELECT schedule('SELECT 1', name => 'called off', run_at => now() + '1 day') AS called_off \gset
SELECT cancel(:called_off);
SELECT add_chain('late 1: failed', id_of('shortcut', 'A')), add_chain('late 2: its victim', id_of('shortcut', 'C')),
       add_chain('late 3: canceled', :called_off);
SELECT task, name, status, error_code, masked(error_message) AS message, masked(error_detail) AS detail
FROM jobs WHERE task LIKE 'late %' ORDER BY task, name;
SELECT error_of($$SELECT wait(spawn('SELECT 1', depends_on => ARRAY[id_of('shortcut', 'C')]))$$);

-- Every run_if under every pair of outcomes: for dependents submitted with
-- their dependencies, and for those scheduled and spawned once they have ended.
CREATE TABLE parents (outcome text, id bigint);
CREATE TABLE children (needs text, run_if text, early bigint, late bigint, spawned bigint, ids bigint[]);
BEGIN;
INSERT INTO parents VALUES ('ok', schedule('SELECT 1')), ('failed', schedule('SELECT 1 / 0')),
  ('canceled', schedule('SELECT 1', run_at => now() + '1 day'));
INSERT INTO parents SELECT 'skipped', schedule('SELECT 1', depends_on => ARRAY[id], run_if => 'failed') FROM parents WHERE outcome = 'ok';
INSERT INTO children (needs, run_if, ids, early)
  SELECT a.outcome || '+' || b.outcome, run_if, ARRAY[a.id, b.id], schedule('SELECT 1', depends_on => ARRAY[a.id, b.id], run_if => run_if)
  FROM parents a JOIN parents b ON a.outcome >= b.outcome, unnest('{ok,failed,always}'::text[]) run_if
  -- Whichever of the two comes first decides this one.
  WHERE NOT (run_if = 'ok' AND a.outcome = 'skipped' AND b.outcome IN ('failed', 'canceled'));
COMMIT;
SELECT cancel(id) FROM parents WHERE outcome = 'canceled';
SELECT wait(array_agg(early), raise_error => false) FROM children;
UPDATE children SET late = schedule('SELECT 1', depends_on => ids, run_if => run_if),
                    spawned = spawn('SELECT 1', depends_on => ids, run_if => run_if);
SELECT run_if, needs, outcome(early), outcome(late) = outcome(early) AND outcome(spawned) = outcome(early) AS all_alike
FROM children ORDER BY run_if, needs;

-- A skipped job is no error to a waiter.
SELECT wait(id), result_json(id) FROM parents WHERE outcome = 'skipped';

-- 'failed' and 'always' wait until all dependencies are final.
SELECT schedule('SELECT 1', run_at => now() + '1 day') AS slow \gset
SELECT schedule('SELECT 1', depends_on => ARRAY[id, :slow], run_if => 'failed') AS alert,
       schedule('SELECT 1', depends_on => ARRAY[id, :slow], run_if => 'always') AS cleanup
FROM parents WHERE outcome = 'failed' \gset
SELECT status, wait_reason, blocked_by = ARRAY[:slow::bigint] AS blocked_by_slow FROM jobs WHERE id IN (:alert, :cleanup);
SELECT cancel(:slow);
SELECT outcome(:alert), outcome(:cleanup);

-- With no dependencies, nothing has failed.
SELECT run_if, outcome(spawn('SELECT 1', depends_on => '{}', run_if => run_if)) FROM unnest('{ok,failed,always}'::text[]) run_if;

-- A job finds its dependencies by name, and reads their results.
SELECT count(*) FROM schedule_graph('[
  {"name": "left", "command": "SELECT 40"}, {"name": "right", "command": "SELECT 2"},
  {"name": "sum", "depends_on": ["left", "right"],
   "command": "SELECT a + b AS sum FROM result(dependency(''left'')) l(a int), result(dependency(''right'')) r(b int)"},
  {"name": "stranger", "depends_on": ["sum"], "command": "SELECT dependency(''left'')"}]', task => 'by name');
SELECT result_json(id_of('by name', 'sum')), outcome(id_of('by name', 'stranger'));
SELECT spawn('SELECT 1', name => 'future') AS future \gset
SELECT result_json(spawn($$SELECT dependency('future') = $1 AS found$$, :future, depends_on => ARRAY[:future]));

-- Dependencies that cannot be.
SELECT error_of(format($$SELECT schedule('SELECT 1', depends_on => '{%s}')$$, :future));
SELECT error_of($$SELECT spawn('SELECT 1', depends_on => ARRAY[schedule('SELECT 1')])$$);
