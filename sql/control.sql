--
-- cancel(), remove(), retry() and scoped jobs, within one session.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

CREATE FUNCTION later(name text DEFAULT NULL, depends_on bigint[] DEFAULT NULL) RETURNS bigint LANGUAGE sql AS
  $$ SELECT schedule('SELECT 1', name => name, depends_on => depends_on, run_at => now() + '1 day') $$;
CREATE FUNCTION known(id bigint) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN status(id);
EXCEPTION WHEN undefined_object THEN
  RETURN CASE WHEN EXISTS (SELECT FROM jobs j WHERE j.id = $1) THEN 'still listed' ELSE 'unknown' END;
END
$$;

-- cancel() counts the given jobs that it cancels, not their dependents.
SELECT later() AS a, spawn('SELECT 1') AS done \gset
SELECT later(depends_on => ARRAY[:a]) AS b, wait(:done) \gset
SELECT cancel(ARRAY[:a, :a, :done]);
SELECT outcome(:a), outcome(:b), outcome(:done), cancel(:a) AS again;

-- A running job is rolled back at once, whatever becomes of the caller.
CALL close_gate();
SELECT schedule($$SELECT put('scheduled'); SELECT gate()$$, max_attempts => 5) AS id \gset
CALL await_gate();
BEGIN;
SELECT cancel(:id), status(:id);
ROLLBACK;
SELECT outcome(:id), attempts, traces() FROM jobs WHERE id = :id;
SELECT spawn($$SELECT put('spawned'); SELECT gate()$$) AS id \gset
CALL await_gate();
SELECT cancel(:id), outcome(:id), traces();

-- Catching the interrupt does not save it, once or for ever.
SELECT schedule($$DO 'BEGIN PERFORM gate(); EXCEPTION WHEN query_canceled OR others THEN PERFORM put(''saved''); END'$$) AS id \gset
CALL await_gate();
SELECT cancel(:id), outcome(:id), traces();
SELECT schedule($$DO 'BEGIN LOOP BEGIN PERFORM gate(); EXCEPTION WHEN query_canceled OR others THEN END; END LOOP; END'$$) AS id \gset
CALL await_gate();
SELECT cancel(:id), outcome(:id);
CALL open_gate();

-- A job can cancel itself.
SELECT outcome(spawn($$SELECT put('gone'); SELECT cancel(current_job())$$)), traces();

-- A spawned job that has not started is canceled for good.
SELECT spawn('SELECT 1', run_at => now() + '1 day') AS id \gset
BEGIN;
SELECT cancel(:id);
ROLLBACK;
SELECT outcome(:id);

-- Jobs canceled or removed by the transaction that submits them.
BEGIN;
SELECT schedule($$SELECT put('canceled')$$) AS a, schedule($$SELECT put('removed')$$) AS b, schedule($$SELECT put('spared')$$) AS c \gset
SELECT cancel(:a), remove(:b);
SAVEPOINT s;
SELECT cancel(:c);
ROLLBACK TO s;
COMMIT;
SELECT outcome(:a), known(:b), outcome(:c), traces();

-- remove() forgets jobs of every state, and cancels what needed those that had not run.
SELECT later() AS pending, schedule('SELECT 1 / 0') AS failed, spawn('SELECT 1') AS spawned \gset
SELECT later(depends_on => ARRAY[:pending]) AS dependent, wait(ARRAY[:failed, :spawned], raise_error => false) \gset
BEGIN;
SELECT remove(ARRAY[:pending, :failed, :c]);
ROLLBACK;
SELECT known(:pending), known(:failed), known(:c), known(:dependent);
SELECT remove(ARRAY[:pending, :failed, :c, :spawned, :c]);
SELECT known(:pending), known(:failed), known(:c), known(:spawned), outcome(:dependent);
SELECT code_of(format('SELECT remove(%s)', :failed)), code_of(format('SELECT later(NULL, ARRAY[%s])', :c));

-- retry() runs a job again with the dependents that it took down, and no others.
CREATE TABLE divisor AS SELECT 0 AS n;
SELECT count(*) FROM schedule_graph('[
  {"name": "a", "command": "SELECT put(''a'')"},
  {"name": "b", "command": "SELECT put(''b''), 1 / n FROM divisor", "depends_on": ["a"]},
  {"name": "c", "command": "SELECT put(''c'')", "depends_on": ["b"]},
  {"name": "d", "command": "SELECT put(''d'')", "depends_on": ["b", "c"]},
  {"name": "finally", "command": "SELECT put(''finally'')", "depends_on": ["d"], "run_if": "always"}]', 'again');
SELECT * FROM outcomes(task('again'));
SELECT traces();
SELECT retry(id_of('again', 'b'));
SELECT * FROM outcomes(task('again'));
UPDATE divisor SET n = 1;
SELECT retry(task('again'));
SELECT * FROM outcomes(task('again'));
SELECT traces(), count(error_code) AS errors, retry(task('again')) AS again FROM jobs WHERE task = 'again';

-- A job canceled by hand comes back only when it is named.
CALL close_gate();
UPDATE divisor SET n = 0;
SELECT count(*) FROM schedule_graph('[
  {"name": "root", "command": "SELECT gate(); SELECT 1 / n FROM divisor"},
  {"name": "victim", "command": "SELECT 1", "depends_on": ["root"]},
  {"name": "by hand", "command": "SELECT 1", "depends_on": ["root"]}]', 'by hand');
SELECT cancel(id_of('by hand', 'by hand'));
CALL open_gate();
SELECT wait(task('by hand'), raise_error => false);
UPDATE divisor SET n = 1;
SELECT retry(id_of('by hand', 'root'));
SELECT * FROM outcomes(task('by hand'));
SELECT retry(id_of('by hand', 'by hand'));
SELECT outcome(id_of('by hand', 'by hand'));

-- A dependent with a second failed dependency stays canceled until both are retried.
UPDATE divisor SET n = 0;
SELECT count(*) FROM schedule_graph('[
  {"name": "one", "command": "SELECT 1 / n FROM divisor"}, {"name": "two", "command": "SELECT 1 / n FROM divisor"},
  {"name": "both", "command": "SELECT put(''both'')", "depends_on": ["one", "two"]}]', 'two roots');
SELECT wait(task('two roots'), raise_error => false);
UPDATE divisor SET n = 1;
SELECT retry(id_of('two roots', 'one'));
SELECT * FROM outcomes(task('two roots'));
SELECT retry(id_of('two roots', 'two'));
SELECT * FROM outcomes(task('two roots'));
SELECT traces();

-- It passes over unfinished and spawned jobs.
SELECT later() AS pending, spawn('SELECT 1 / 0') AS spawned \gset
SELECT outcome(:spawned), retry(ARRAY[:pending, :spawned]), cancel(:pending);

-- Commit removes scoped jobs: it waits for those running, and cancels the rest.
BEGIN;
SELECT spawn($$SELECT pg_sleep(0.1); SELECT put('finished')$$, scoped => true) AS running,
       spawn($$SELECT put('never')$$, scoped => true, run_at => now() + '1 day') AS delayed,
       spawn('SELECT 1', scoped => true, run_at => now() + '1 day') AS detached \gset
CALL await(format($$status(%s) <> 'ready'$$, :running));
SELECT detach(:detached);
COMMIT;
SELECT known(:running), known(:delayed), known(:detached), cancel(:detached), traces();

-- An abort interrupts them too; that of a savepoint, only its own.
CALL close_gate();
BEGIN;
SELECT spawn('SELECT 1', scoped => true, run_at => now() + '1 day') AS outside \gset
SAVEPOINT s;
SELECT spawn($$SELECT put('interrupted'); SELECT gate()$$, scoped => true) AS inside \gset
CALL await_gate();
ROLLBACK TO s;
CALL await(format($$known(%s) = 'unknown'$$, :inside));
CALL await('NOT EXISTS (SELECT FROM pg_locks WHERE objid = 7000 AND NOT granted)');
SELECT spawn($$SELECT put('interrupted'); SELECT gate()$$, scoped => true) AS released \gset
RELEASE s;
CALL await_gate();
SELECT known(:outside), known(:released);
ROLLBACK;
CALL await(format($$known(%s) = 'unknown'$$, :released));
SELECT known(:outside), traces();

BEGIN;
SELECT spawn($$SELECT gate(); SELECT put('detached')$$, scoped => true) AS id \gset
SELECT detach(ARRAY[:id]);
ROLLBACK;
CALL open_gate();
SELECT outcome(:id), traces();
