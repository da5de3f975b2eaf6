--
-- Waits that only the waiter itself could end are refused.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SELECT create_pool('waits', max_workers => 1, queue_capacity => 3);

-- One's own uncommitted job.
BEGIN;
SELECT schedule('SELECT 1') AS id \gset
SELECT error_of(format('SELECT wait(%s)', :id));
SELECT call, code_of(format(call, :id)) FROM unnest(ARRAY[
  'SELECT wait_any(%s)', 'SELECT result_json(%s)', 'SELECT * FROM result(%s) AS t(n integer)']) call;
SELECT wait_any(ARRAY[:id, spawn('SELECT 1')]) <> :id AS another_will_do;
COMMIT;
SELECT wait(:id);

-- A job that this transaction holds back: by canceling it or its dependency,
-- by matching its dedupe_key, or by holding the one ahead of it.
SELECT schedule('SELECT 1', run_at => now() + '1 day', dedupe_key => 'waits', serial_key => 'waits') AS held \gset
SELECT schedule('SELECT 1', depends_on => ARRAY[:held], run_if => 'always') AS child,
       schedule('SELECT 1', serial_key => 'waits') AS next \gset
SELECT schedule('SELECT 1', depends_on => ARRAY[:child]) AS grandchild \gset
BEGIN;
SELECT cancel(:held);
SELECT error_of(format('SELECT wait(%s)', :held));
SELECT code_of(format('SELECT wait(%s)', :grandchild)) AS dependent, code_of(format('SELECT wait(%s)', :next)) AS next_in_line;
ROLLBACK;
BEGIN;
SELECT schedule('SELECT 1', dedupe_key => 'waits') = :held AS matched;
SELECT code_of(format('SELECT wait(%s)', :held)) AS matched, code_of(format('SELECT wait(%s)', :grandchild)) AS dependent;
ROLLBACK;
SELECT cancel(:held);
SELECT wait(ARRAY[:grandchild, :next]);

-- By retrying it, or by stopping its pool.
BEGIN;
SELECT retry(:held), code_of(format('SELECT wait(%s)', :held));
ROLLBACK;
BEGIN;
SELECT stop('waits');
SELECT code_of($$SELECT wait(spawn('SELECT 1', pool => 'waits'))$$);
ROLLBACK;

-- drain() of a stopped pool that has ready jobs.
SELECT drain('waits'), stop('waits');
SELECT drain('waits') AS empty;
SELECT schedule('SELECT 1', pool => 'waits') \gset
SELECT error_of($$SELECT drain('waits')$$);
SELECT start('waits');
SELECT drain('waits');

-- drain() and a waiting stop() from the pool's own job.
SELECT error_of($$SELECT wait(spawn('SELECT drain(''waits'')', pool => 'waits'))$$);
SELECT error_of($$SELECT wait(spawn('SELECT stop(''waits'')', pool => 'waits'))$$);
SELECT state FROM stat_pools WHERE pool = 'waits';
SELECT outcome(spawn($$SELECT drain('waits')$$)) AS from_another_pool,
       outcome(spawn($$SELECT stop('waits', wait => false)$$, pool => 'waits')) AS not_waiting;
SELECT state, start('waits') FROM stat_pools WHERE pool = 'waits';

-- A job that waits for itself or for its dependent.
SELECT outcome(spawn('SELECT wait(current_job())')) AS itself,
       outcome(spawn($$SELECT wait(spawn('SELECT 1', depends_on => ARRAY[current_job()]))$$)) AS its_dependent;

-- A queue that the caller's own uncommitted jobs fill.
BEGIN;
SELECT count(schedule('SELECT 1', pool => 'waits')) FROM generate_series(1, 3);
SELECT error_of($$SELECT schedule('SELECT 1', pool => 'waits')$$);
SELECT code_of($$SELECT spawn('SELECT 1', pool => 'waits')$$), try_schedule('SELECT 1', pool => 'waits') IS NULL AS refused;
COMMIT;

-- One that the submitting job itself fills.
SELECT drain('waits'), alter_pool('waits', queue_capacity => 1);
-- A job gets room for as many follow-ups as the queue holds, and no more.
SELECT outcome(spawn($$SELECT schedule('SELECT 1')$$, pool => 'waits'));
SELECT drain('waits');
SELECT outcome(spawn($$SELECT schedule('SELECT 1'), schedule('SELECT 1')$$, pool => 'waits'));
SELECT drop_pool('waits');
