--
-- schedule() follows the caller's transaction, and spawn() does not.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

-- A scheduled job starts at commit and sees what its submitter wrote.
CREATE TABLE orders (id serial PRIMARY KEY);
BEGIN;
INSERT INTO orders DEFAULT VALUES;
SELECT schedule('SELECT count(*) FROM orders') AS id \gset
SELECT status, wait_reason FROM jobs WHERE id = :id;
COMMIT;
SELECT result_json(:id);

-- After a rollback it never existed.
BEGIN;
SELECT schedule($$SELECT put('rolled back')$$) AS id \gset
ROLLBACK;
SELECT error_of(format('SELECT status(%s)', :id));

-- Savepoints, nested and released, and PL/pgSQL's exception blocks.
BEGIN;
SELECT schedule($$SELECT put('before')$$, serial_key => 'submit') AS id \gset
SAVEPOINT outer_point;
SELECT schedule($$SELECT put('undone')$$, serial_key => 'submit') AS id \gset
SAVEPOINT inner_point;
SELECT schedule($$SELECT put('released, then undone')$$, serial_key => 'submit') AS id \gset
RELEASE inner_point;
ROLLBACK TO outer_point;
SELECT code_of(format('SELECT status(%s)', :id));
SELECT schedule($$SELECT put('released')$$, serial_key => 'submit') AS id \gset
RELEASE outer_point;
SELECT code_of($$SELECT schedule('SELECT put(''caught'')', serial_key => 'submit'); SELECT 1 / 0$$);
SELECT schedule($$SELECT put('after')$$, serial_key => 'submit') AS id \gset
COMMIT;
SELECT wait(:id), traces();

-- A commit that fails is a rollback.
CREATE TABLE lines (order_id integer REFERENCES orders DEFERRABLE INITIALLY DEFERRED);
BEGIN;
SELECT schedule($$SELECT put('commit failed')$$) AS id \gset
INSERT INTO lines VALUES (99);
COMMIT;
SELECT code_of(format('SELECT status(%s)', :id));

-- A spawned job starts at once and does not see uncommitted work.  Its audit
-- row outlives the caller's rollback.
BEGIN;
INSERT INTO orders DEFAULT VALUES;
SELECT result_json(spawn('SELECT count(*) FROM orders'));
SELECT wait(spawn('SELECT put($1)', 'audit'::text));
SELECT spawn('SELECT put($1)', 'not-waited-for'::text) AS id \gset
ROLLBACK;
SELECT wait(:id), traces();

-- Only spawn() works in a read-only transaction.
BEGIN READ ONLY;
SELECT code_of($$SELECT schedule('SELECT 1')$$) AS schedule,
       code_of($$SELECT try_schedule('SELECT 1')$$) AS try_schedule,
       code_of($$SELECT schedule_graph('[{"command": "SELECT 1"}]')$$) AS schedule_graph;
SELECT wait(spawn($$SELECT put('spawn')$$)), wait(try_spawn($$SELECT put('try_spawn')$$));
COMMIT;
SELECT traces();

-- Ids are unique, and exact as JavaScript numbers.
CREATE TABLE ids AS
  SELECT unnest(ARRAY[schedule('SELECT'), try_schedule('SELECT'), spawn('SELECT'), try_spawn('SELECT')]) AS id
  FROM generate_series(1, 500);
SELECT count(DISTINCT id), bool_and(id > 0 AND id < 2 ^ 53) AS in_range, wait(array_agg(id)) FROM ids;

-- NULL stands for the default of every named parameter.
SELECT schedule('SELECT 1', args_json => NULL, name => NULL, task => NULL, depends_on => NULL,
                run_if => NULL, priority => NULL, pool => NULL, max_wait => NULL, run_at => NULL,
                timeout => NULL, max_attempts => NULL, retry_delay => NULL, settings => NULL,
                notify => NULL, dedupe_key => NULL, serial_key => NULL) AS id \gset
SELECT wait(:id), wait(spawn('SELECT 1', scoped => NULL));
SELECT name, task, pool, priority, run_if, max_attempts, timeout FROM jobs WHERE id = :id;

-- Syntax is checked at once, and names when the job runs.
SELECT code_of($$SELECT schedule('SELEC 1')$$) AS schedule,
       code_of($$SELECT spawn('SELECT 1; SELECT (')$$) AS spawn,
       code_of($$SELECT try_schedule('SELECT ''open')$$) AS try_schedule;
SELECT outcome(spawn('TABLE made_later'));
BEGIN;
SELECT schedule('TABLE made_later') AS id \gset
CREATE TABLE made_later AS SELECT 1 AS n;
COMMIT;
SELECT result_json(:id);

-- Submitting from a trigger leaves lastval() to the application.
CREATE FUNCTION on_order() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM schedule('SELECT put(($1).id::text)', NEW), spawn('SELECT 1');
  RETURN NULL;
END
$$;
CREATE TRIGGER on_order AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION on_order();
ALTER SEQUENCE orders_id_seq RESTART 4242;
INSERT INTO orders DEFAULT VALUES;
SELECT lastval();
SELECT drain(), traces();

-- So does a trigger that fires during the commit.
CREATE FUNCTION on_line() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN PERFORM schedule('SELECT put(''deferred'')'); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER on_line AFTER INSERT ON lines INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION on_line();
INSERT INTO lines VALUES (1);
SELECT drain(), traces();

-- A procedure that commits can wait for what it has scheduled.
DO $$
DECLARE
  id bigint := schedule('SELECT put(''committed'')');
BEGIN
  COMMIT;
  PERFORM wait(id), schedule('SELECT put(''rolled back'')');
  ROLLBACK;
END
$$;
SELECT drain(), traces();

-- A job's submissions take its pool and priority, and follow its outcome.
SELECT create_pool('submit');
SELECT schedule($$SELECT schedule('SELECT 1', name => 'scheduled'), spawn('SELECT 1', name => 'spawned'),
                         schedule('SELECT 1', name => 'own choice', pool => 'default', priority => 1)$$,
                name => 'parent', task => 'submit', pool => 'submit', priority => 7) AS id \gset
SELECT wait(:id);
SELECT wait(task('submit'));
SELECT name, pool, priority FROM jobs WHERE task = 'submit' ORDER BY name;
SELECT schedule($$SELECT schedule('SELECT put(''orphan'')'); SELECT 1 / 0$$, pool => 'submit') AS id \gset
SELECT outcome(:id), drain('submit'), traces();
SELECT drop_pool('submit');
