--
-- The order in which one worker takes jobs, and the priorities they run at.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SELECT create_pool('one', max_workers => 1), create_pool('other');
CREATE FUNCTION trace(name text) RETURNS void LANGUAGE sql AS $$ SELECT put(name || current_priority()) $$;
CREATE FUNCTION add(name text, priority integer DEFAULT NULL, depends_on bigint[] DEFAULT NULL)
RETURNS bigint LANGUAGE sql AS $$
  SELECT schedule('SELECT trace($1)', name, name => name, priority => priority,
                  depends_on => depends_on, pool => 'one', task => 'order')
$$;

-- Let the stopped pool run what has been submitted, and stop it again.
CREATE PROCEDURE run(INOUT trace text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM start('one');
  COMMIT;
  PERFORM drain('one'), stop('one');
  trace := traces();
END
$$;
SELECT stop('one');

-- B, C, D, E need A; F needs D and E; G needs F; H needs G.
CREATE PROCEDURE submit_graph(h_priority integer DEFAULT 0, c_also text DEFAULT '') LANGUAGE sql AS $$
  SELECT schedule_graph(jsonb_agg(jsonb_build_object(
           'name', name, 'priority', priority, 'depends_on', depends_on::text[],
           'command', format('SELECT trace(%L); %s', name, CASE name WHEN 'C' THEN c_also END))),
         task => 'order', pool => 'one')
  FROM (VALUES ('A', 0, '{}'), ('B', 3, '{A}'), ('C', 4, '{A}'), ('D', 1, '{A}'), ('E', 2, '{A}'),
               ('F', 0, '{D,E}'), ('G', 0, '{F}'), ('H', h_priority, '{G}')) v(name, priority, depends_on)
$$;
CALL submit_graph();
CALL run();
CALL submit_graph(h_priority => 9);
SELECT name, priority, initial_priority FROM jobs WHERE id = ANY (task('order')) ORDER BY name;
CALL run();
CALL submit_graph(c_also => $$SELECT prioritize(id_of('order', 'G'), 9)$$);
CALL run();

-- prioritize() counts the jobs that it changes, and lowers none.
CALL submit_graph();
SELECT prioritize(id_of('order', 'F'), 2) AS f_and_d, prioritize(id_of('order', 'C'), 1) AS lower;
CALL run();
SELECT prioritize(task('order'), 99) AS finished;

-- Equals go in the order in which they became ready.
SELECT add('a') AS a \gset
SELECT add('child', depends_on => ARRAY[:a]), add('b'), add('c') \gset
CALL run();

-- The whole range of integers.
SELECT add('min', (-2147483648)::integer), add('minus', -1), add('zero'), add('max', 2147483647) \gset
CALL run();

-- Inheritance crosses pools, and outlasts the dependent.
SELECT add('plain', 1), add('root') AS root \gset
SELECT schedule('SELECT 1', pool => 'other', depends_on => ARRAY[:root]) AS middle \gset
SELECT schedule('SELECT 1', priority => 5, depends_on => ARRAY[:middle]) AS urgent \gset
SELECT cancel(:urgent);
CALL run();
SELECT wait(:middle);

-- A dependent that is doomed or rolled back raises nobody.
SELECT add('plain', 1), add('root') AS root \gset
SELECT add('doomed', 9, ARRAY[:root, :urgent]) \gset
BEGIN;
SELECT add('undone', 9, ARRAY[:root]) \gset
ROLLBACK;
CALL run();

-- A job that waits lends its priority, also to the other's dependencies.
SELECT add('plain', 1), add('root') AS root \gset
SELECT add('wanted', depends_on => ARRAY[:root]) AS wanted \gset
SELECT schedule('SELECT wait($1)', :wanted, priority => 6, pool => 'other') AS waiter \gset
CALL await(format('waiters = 1 FROM jobs WHERE id = %s', :wanted));
CALL run();
SELECT wait(:waiter);

-- A running job sees its new priority, and passes it to what it submits.
CALL close_gate();
SELECT schedule($$SELECT trace('before'); SELECT gate(); SELECT trace('after'), add('child')$$, pool => 'other') AS id \gset
CALL await_gate();
SELECT prioritize(:id, 8);
CALL open_gate();
SELECT wait(:id);
CALL run();

-- Between roles priority decides.
CREATE ROLE regress_order LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO regress_order;
SELECT add('mine', 1), add('mine', 3) \gset
SET ROLE regress_order;
SELECT add('theirs', 2), add('theirs', 4) \gset
RESET ROLE;
CALL run();

-- A job spawns five children and waits for them, in a pool of one worker.
SELECT schedule($$SELECT wait(array_agg(spawn('SELECT trace($1)', 'child'))) FROM generate_series(1, 5);
                  SELECT trace('parent')$$, pool => 'one') \gset
CALL run();

SELECT drop_pool('one'), drop_pool('other');
DROP OWNED BY regress_order;
DROP ROLE regress_order;
