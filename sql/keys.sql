--
-- dedupe_key and serial_key, within one session.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SELECT create_pool('keys'), stop('keys');
CREATE FUNCTION add(v text, dedupe_key text DEFAULT NULL, serial_key text DEFAULT NULL, priority integer DEFAULT NULL)
RETURNS bigint LANGUAGE sql AS $$
  SELECT schedule('SELECT put($1)', v, dedupe_key => dedupe_key, serial_key => serial_key, priority => priority, pool => 'keys')
$$;

-- A match returns the waiting job, whose args and run_at stand.
SELECT add('first', 'k') AS id \gset
SELECT add('second', 'k') = :id AS matched, try_schedule('SELECT 1', dedupe_key => 'k', run_at => '2100-01-01') = :id AS by_try,
       (SELECT id FROM schedule_graph('[{"command": "SELECT 1", "dedupe_key": "k"}]')) = :id AS by_graph;
SELECT jobs_submitted FROM stat_pools WHERE pool = 'keys';

-- It needs no room.
SELECT alter_pool('keys', queue_capacity => 1);
SELECT add('third', 'k') = :id AS matched, alter_pool('keys', queue_capacity => 1000);

-- Keys are exact, and belong to a role.
CREATE ROLE regress_keys LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO regress_keys;
SET ROLE regress_keys;
SELECT add('theirs', 'k', priority => -2) <> :id AS own_job;
RESET ROLE;
SELECT add('upper', 'K', priority => -1) <> :id AS own_job;
SELECT start('keys');
SELECT drain('keys');
SELECT string_agg(v, ' ' ORDER BY v) FROM sink;
TRUNCATE sink;

-- A finished job is no match; one's own uncommitted job is, until it is undone or canceled.
BEGIN;
SAVEPOINT s;
SELECT add('undone', 'k') AS undone \gset
SELECT :undone <> :id AS new_job, add('again', 'k') = :undone AS matched;
ROLLBACK TO s;
SELECT add('canceled', 'k') AS canceled \gset
SELECT cancel(:canceled), add('kept', 'k') NOT IN (:undone, :canceled) AS new_job;
COMMIT;
SELECT drain('keys'), traces();

-- Nor is a job that waits for its second attempt.
SELECT schedule('SELECT 1 / 0', dedupe_key => 'k', max_attempts => 2, retry_delay => '1 hour') AS id \gset
CALL await(format($$status(%s) = 'delayed'$$, :id));
SELECT add('new', 'k') <> :id AS new_job, cancel(:id);
SELECT drain('keys'), traces();

-- Both keys, submitted 100 times while one runs: one more run, after it.
CALL close_gate();
SELECT schedule($$SELECT gate(); SELECT put('running')$$, dedupe_key => 'k', serial_key => 's', pool => 'keys') AS running \gset
CALL await_gate();
DO $$ BEGIN FOR n IN 1..100 LOOP PERFORM add('once-more', 'k', 's'); COMMIT; END LOOP; END $$;
SELECT status, wait_reason FROM jobs WHERE serial_key = 's' ORDER BY id;

-- Another role's key of that name is not held up.
SET ROLE regress_keys;
SELECT add('theirs', serial_key => 's') AS id \gset
CALL await(format($$status(%s) = 'ok'$$, :id));
RESET ROLE;
CALL open_gate();
SELECT drain('keys'), traces();

-- The line holds whatever the priorities and pools, and goes on after a
-- failure, a cancellation and a removal.
SELECT stop('keys');
SELECT add('1', serial_key => 's'), schedule('SELECT 1 / 0', serial_key => 's'), add('2', serial_key => 's', priority => 5),
       add('canceled', serial_key => 's') AS canceled, add('removed', serial_key => 's') AS removed,
       schedule($$SELECT put('3')$$, serial_key => 's', priority => 9) AS last \gset
SELECT cancel(:canceled), remove(:removed), start('keys');
SELECT wait(:last), traces();

-- A job keeps its place between attempts, and while it is delayed or blocked.
CREATE SEQUENCE tries;
SELECT schedule('SELECT pg_sleep(0.05)') AS slow \gset
SELECT schedule($$SELECT put('blocked')$$, serial_key => 's', depends_on => ARRAY[:slow]),
       schedule($$SELECT put('retried'), 1 / (nextval('tries') / 3)$$, serial_key => 's', max_attempts => 3, retry_delay => '10ms'),
       schedule($$SELECT put('delayed')$$, serial_key => 's', run_at => now() + '200ms'),
       add('last', serial_key => 's') AS last \gset
SELECT wait(:last), traces();

-- A graph whose dependencies run against the order of its array.
SELECT count(*) FROM schedule_graph('[
  {"name": "b", "command": "SELECT put(''b'')", "serial_key": "s", "depends_on": ["a"]},
  {"name": "a", "command": "SELECT put(''a'')", "serial_key": "s"}]', 'keys');
SELECT wait(task('keys')), traces();

SELECT drop_pool('keys');
DROP OWNED BY regress_keys;
DROP ROLE regress_keys;
