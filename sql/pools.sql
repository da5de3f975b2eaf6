--
-- Creating, changing, stopping and dropping pools.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

CREATE VIEW config AS
  SELECT pool, state, min_workers, max_workers, queue_capacity, idle_timeout, sample_interval, cooldown, rate_limit
  FROM stat_pools WHERE pool = 'default' OR pool LIKE 'p\_%' ORDER BY pool;

-- Defaults, and a bound that follows the other.
SELECT create_pool('p_plain'), create_pool('p_narrow', max_workers => 1), create_pool('p_wide', min_workers => 100),
       create_pool('p_given', 0, 3, 10, '1 min', '1s', '2s', 0.5);
TABLE config;
SELECT error_of($$SELECT create_pool('p_plain')$$);
SELECT code_of($$SELECT create_pool('default')$$);
SELECT create_pool('p_plain', max_workers => 7, if_not_exists => true);

-- What alter_pool() leaves out stays.
SELECT alter_pool('p_given', queue_capacity => 20), alter_pool('p_narrow', min_workers => 4), alter_pool('p_wide', max_workers => 5);
TABLE config;

-- All of it is transactional.
BEGIN;
SELECT create_pool('p_undone'), alter_pool('default', max_workers => 9), drop_pool('p_wide'), stop('p_plain');
SELECT schedule('SELECT 1', pool => 'p_undone') \gset
SELECT code_of($$SELECT schedule('SELECT 1', pool => 'p_wide')$$) AS dropped;
ROLLBACK;
BEGIN;
SELECT create_pool('p_new', max_workers => 3), drop_pool('p_narrow');
SAVEPOINT s;
SELECT alter_pool('p_new', max_workers => 4), drop_pool('p_given');
ROLLBACK TO s;
SELECT schedule('SELECT 1', pool => 'p_new') AS id \gset
COMMIT;
SELECT wait(:id);
TABLE config;

-- A stopped pool takes jobs and starts none.
SELECT stop('p_plain'), stop('p_plain');
SELECT schedule('SELECT 1', pool => 'p_plain') AS scheduled, spawn('SELECT 1', pool => 'p_plain') AS spawned \gset
SELECT wait(spawn('SELECT 1')) AS others_go_on, wait_any(ARRAY[:scheduled, :spawned], '50ms');
SELECT status, wait_reason FROM jobs WHERE pool = 'p_plain';
SELECT error_of($$SELECT drop_pool('p_plain')$$);
SELECT start('p_plain'), start('p_plain');
SELECT wait(ARRAY[:scheduled, :spawned]);

-- Without a name, they mean the default pool.
SELECT stop();
SELECT state FROM stat_pools WHERE pool = 'default';
SELECT start();
SELECT state, drain() FROM stat_pools WHERE pool = 'default';

-- drain() covers retries and jobs that jobs submit, but not those delayed or blocked.
CREATE SEQUENCE tries;
SELECT schedule('SELECT 1', pool => 'p_plain', run_at => now() + '1 day') AS delayed \gset
SELECT schedule('SELECT 1', pool => 'p_plain', depends_on => ARRAY[:delayed]) AS blocked,
       schedule($$SELECT 1 / (nextval('tries') / 3); SELECT schedule('SELECT put(''grandchild'')')$$,
                pool => 'p_plain', max_attempts => 3, retry_delay => '20ms') \gset
SELECT drain('p_plain'), traces();
SELECT schedule('SELECT 1 / 0', pool => 'p_plain', max_attempts => 2, retry_delay => '1 hour') AS retrying \gset
SELECT drain('p_plain', '100ms');
SELECT code_of($$SELECT drop_pool('p_plain')$$), cancel(ARRAY[:delayed, :retrying]);
SELECT wait(:blocked, raise_error => false);

-- Nor can a pool go with this transaction's job in it.
BEGIN;
SELECT schedule('SELECT 1', pool => 'p_plain') \gset
SELECT code_of($$SELECT drop_pool('p_plain')$$);
ROLLBACK;

-- Finished jobs outlive their pool, and a new pool of that name starts afresh.
SELECT drop_pool('p_plain');
SELECT pool, status FROM jobs WHERE id = :scheduled;
SELECT code_of(format('SELECT retry(%s)', :retrying)) AS retry_without_pool;
SELECT create_pool('p_plain');
SELECT jobs_submitted, queue_depth FROM stat_pools WHERE pool = 'p_plain';

SELECT error_of($$SELECT drop_pool('default')$$);
SELECT drop_pool('p_none', if_exists => true);
SELECT call, error_of('SELECT ' || call) FROM unnest(ARRAY[
  $$drop_pool('p_none')$$, $$alter_pool('p_none')$$, $$stop('p_none')$$, $$start('p_none')$$, $$drain('p_none')$$,
  $$stat_reset('p_none')$$]) call;

SELECT count(drop_pool(pool)) FROM config WHERE pool <> 'default';
TABLE config;
