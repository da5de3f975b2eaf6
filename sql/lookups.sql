--
-- Conditions on the view jobs find the right jobs, without reading the others.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

SELECT wait(array_agg(spawn('SELECT 1'))) FROM generate_series(1, 200);
SELECT count(schedule('SELECT 1')) FROM generate_series(1, 200);
SELECT spawn('SELECT 1', name => 'a', task => 'lookups') AS a,
       spawn('SELECT 1', name => 'b') AS b,
       schedule('SELECT 1', name => 'c', task => 'lookups') AS c \gset
SELECT drain();

-- The names found, and how many jobs were looked at on the way.
CREATE FUNCTION lookup(condition text, OUT names text, OUT seen integer) LANGUAGE plpgsql AS $$
DECLARE
  query text := $q$SELECT string_agg(name, ' ' ORDER BY name) FROM jobs WHERE $q$ || condition;
  plan jsonb;
BEGIN
  EXECUTE query INTO names;
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
  SELECT sum((node -> 'Actual Rows')::numeric + coalesce((node -> 'Rows Removed by Filter')::numeric, 0))
  INTO seen
  FROM jsonb_path_query(plan, 'strict $.** ? (@."Relation Name" == "_jobs")') node;
END
$$;

SELECT condition, names, coalesce(seen, 0) < 10 AS few
FROM unnest(ARRAY[
  'id = %1$s', '%2$s = id', 'id = %3$s', 'id = %3$s::bigint', 'id IN (%1$s, %2$s, %1$s, NULL, %3$s)',
  'id = (SELECT %2$s)', 'id = ANY (ARRAY(SELECT %1$s UNION SELECT %3$s))', $$id = ANY ('{}')$$,
  $$id = ANY (ARRAY(SELECT unnest(task('lookups'))))$$, $$id = %2$s AND task = 'lookups'$$
]) condition, lookup(format(condition, :a, :b, :c)) l;
SELECT names, seen < 100 AS few FROM lookup($$task = 'lookups'$$);

-- Conditions that say less must hide nothing.
SELECT condition, l.names
FROM unnest(ARRAY[
  'id = %1$s OR id = %2$s', 'id >= %1$s', 'id <> ALL (ARRAY[%1$s, %3$s]) AND id >= %1$s',
  $$id = ALL ('{}') AND id >= %1$s$$, 'id = id + 0 AND id >= %1$s', 'id = %2$s::numeric',
  'task IS NULL AND id >= %1$s', $$task IS DISTINCT FROM 'lookups' AND id >= %1$s$$,
  $$task <> ALL ('{}') AND id >= %1$s$$
]) condition, lookup(format(condition, :a, :b, :c)) l;

-- A plan that is kept, or run again, follows its parameter.
SET plan_cache_mode = force_generic_plan;
PREPARE name_of (bigint) AS SELECT name FROM jobs WHERE id = $1;
EXECUTE name_of(:a);
EXECUTE name_of(:b);
EXECUTE name_of(NULL);
SELECT (SELECT name FROM jobs WHERE id = v) FROM unnest(ARRAY[:a, :b, :c, 0]) v;

-- The listing's own arguments hold, and a condition on a neighbor is not its.
SELECT count(*) FROM _spawned(true) WHERE id = :b;
SELECT count(*) FROM _spawned(false, ARRAY[:a]) WHERE id = :b;
SELECT ordinality > 1 AS numbered FROM _spawned(false) WITH ORDINALITY WHERE id = :b;
SELECT count(*) > 200 AS all_listed
FROM generate_series(1::bigint, 2) o(x),
     LATERAL (SELECT o.x, id FROM _spawned(false) UNION ALL SELECT 0, 0) u
WHERE u.x = 1;

-- Planning a query does not look for a task that the query itself makes.
SELECT name FROM schedule_graph('[{"name": "made", "command": "SELECT 1"}]', task => 'unplanned')
WHERE id = ANY (task('unplanned'));
SELECT drain();
