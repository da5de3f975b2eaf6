--
-- Tasks and their runs.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

CREATE FUNCTION names(ids bigint[]) RETURNS text LANGUAGE sql AS
  $$ SELECT string_agg(name, ' ' ORDER BY name) FROM jobs WHERE id = ANY (ids) $$;
CREATE FUNCTION one_job(task text, name text, command text DEFAULT 'SELECT 1') RETURNS bigint LANGUAGE sql AS
  $$ SELECT id FROM schedule_graph(jsonb_build_array(jsonb_build_object('name', name, 'command', command)), task) $$;

-- Plain submissions join the latest run, and the first begins run 1.
SELECT schedule('SELECT 1', name => 'a', task => 'etl'), spawn('SELECT 1', name => 'b', task => 'etl') \gset

-- Graphs begin one new run per transaction.
BEGIN;
SELECT one_job('etl', 'c'), one_job('etl', 'd') \gset
SELECT names(task('etl')) AS uncommitted;
COMMIT;
SELECT schedule('SELECT 1', name => 'e', task => 'etl') \gset
SELECT one_job('etl', 'f') \gset
BEGIN;
SELECT one_job('etl', 'rolled back') \gset
ROLLBACK;
SELECT spawn('SELECT 1', name => 'g', task => 'etl') \gset
SELECT run, names(task('etl', run)) FROM generate_series(1, 3) run;
SELECT names(task('etl')) AS latest, names(task('etl', 1) || task('etl', 3)) AS merged;

-- A job's submissions join its run, even when there is a newer one, and the
-- ids that were taken before do not include them.
CALL close_gate();
SELECT one_job('family', 'parent', $$SELECT gate(); SELECT schedule('SELECT 1', name => 'scheduled'),
  spawn('SELECT 1', name => 'spawned'), schedule('SELECT 1', name => 'moved out', task => 'away')$$) AS parent \gset
SELECT task('family') AS before \gset
SELECT one_job('family', 'newer') \gset
CALL open_gate();
SELECT wait(:parent);
SELECT names(:'before') AS before, names(task('family', 1)) AS first, names(task('family')) AS latest, names(task('away')) AS away;

-- Filtering by status, and the view.
CALL close_gate();
SELECT count(*) FROM schedule_graph('[
  {"name": "ok", "command": "SELECT 1"},
  {"name": "failed", "command": "SELECT 1 / 0", "depends_on": ["ok"]},
  {"name": "canceled", "command": "SELECT 1", "depends_on": ["failed"]},
  {"name": "skipped", "command": "SELECT 1", "depends_on": ["ok"], "run_if": "failed"},
  {"name": "running", "command": "SELECT gate()", "depends_on": ["canceled", "skipped"], "run_if": "always"},
  {"name": "blocked", "command": "SELECT 1", "depends_on": ["running"]},
  {"name": "delayed", "command": "SELECT 1", "run_at": "2100-01-01"}]', 'mixed');
CALL await_gate();
SELECT s AS status, names(task('mixed', status => s)), cardinality(task('mixed', status => s))
FROM unnest('{blocked,delayed,ready,running,ok,failed,canceled,skipped}'::text[]) s;
\set summary 'SELECT run, owner = current_user AS mine, jobs, pending, running, succeeded, failed, canceled, skipped, finished_at >= submitted_at AS finished FROM tasks WHERE task = ''mixed'''
:summary;

-- One task after another.
SELECT schedule('SELECT 1', depends_on => task('mixed'), run_if => 'always') AS after \gset
SELECT cardinality(depends_on), cardinality(blocked_by) FROM jobs WHERE id = :after;
CALL open_gate();
SELECT cancel(task('mixed', status => 'delayed'));
SELECT wait(:after);
:summary;

-- Each role has its own tasks.
CREATE ROLE regress_tasks LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO regress_tasks;
SET ROLE regress_tasks;
SELECT code_of($$SELECT task('etl')$$);
SELECT one_job('etl', 'theirs') \gset
SELECT names(task('etl')), wait(task('etl'));
SELECT task, run, owner, jobs FROM tasks;
SELECT remove(task('etl'));
RESET ROLE;
SELECT names(task('etl'));
DROP OWNED BY regress_tasks;
DROP ROLE regress_tasks;

SELECT error_of($$SELECT task('never')$$);
SELECT error_of($$SELECT task('etl', 99)$$);
SELECT error_of($$SELECT task('etl', status => 'done')$$);
SELECT error_of($$SELECT task(NULL)$$);

-- One transaction begins one run of each task, however many tasks it names.
SELECT count(*) FROM generate_series(1, 600) n, schedule_graph('[{"command": "SELECT 1"}]', task => 'many ' || n % 200);
SELECT count(*) FROM generate_series(1, 200) n, schedule_graph('[{"command": "SELECT 1"}]', task => 'many ' || n % 200);
SELECT run, jobs, count(*) AS tasks FROM tasks WHERE task LIKE 'many %' GROUP BY run, jobs ORDER BY run;

-- Each job finds its own dependencies by name, among many.
CREATE FUNCTION fan_in(parents integer) RETURNS bigint LANGUAGE sql AS $$
  SELECT schedule($job$SELECT count(*) FROM generate_series(1, $1) n WHERE dependency('part ' || n) = ($2)[n]$job$,
                  ROW(parents, array_agg(id)), depends_on => array_agg(id))
  FROM (SELECT schedule('SELECT 1', name => 'part ' || n) FROM generate_series(1, parents) n) parts(id)
$$;
SELECT fan_in(100) AS first, fan_in(50) AS second \gset
SELECT result_json(:first), result_json(:second);
SELECT error_of($$SELECT wait(spawn('SELECT dependency(''twin'')',
  depends_on => ARRAY[spawn('SELECT 1', name => 'twin'), spawn('SELECT 1', name => 'twin')]))$$);
SELECT drain();
