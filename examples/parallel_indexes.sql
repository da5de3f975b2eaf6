-- Index a partitioned table without blocking writes, several partitions at a
-- time.  PostgreSQL alone builds one partition after another, and refuses
-- CONCURRENTLY on a partitioned table.
--
--   Run:       psql -f examples/parallel_indexes.sql   (as a superuser, for the pool)
--   Clean up:  DROP SCHEMA example_indexes CASCADE;
--              SELECT asyncpool.drop_pool('example_indexes');

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_indexes;
SET search_path = example_indexes;

--
-- The recipe
--

-- The pool's size bounds the load, and the memory: three times the
-- maintenance_work_mem below.
SELECT asyncpool.create_pool('example_indexes', min_workers => 3, max_workers => 3);

-- Creates an empty index on the parent, and schedules two jobs per partition:
-- build its index, then attach it.  The parent's index turns valid when the
-- last one is attached.  For one level of partitions.
CREATE PROCEDURE index_partitions(parent regclass, index_name text, definition text)
LANGUAGE plpgsql AS $$
DECLARE
  parent_schema regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = parent);
  part record;
  build bigint;
BEGIN
  EXECUTE format('CREATE INDEX %I ON ONLY %s %s', index_name, parent, definition);

  FOR part IN
    SELECT c.oid::regclass AS relation, c.relnamespace::regnamespace AS schema,
           c.relname || '_' || index_name AS index_name
    FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
    WHERE inhparent = parent
    ORDER BY pg_relation_size(c.oid) DESC  -- the longest builds start first
  LOOP
    -- Two concurrent builds on one table would wait for each other, or
    -- deadlock; the serial_key makes them take turns without holding a worker.
    build := asyncpool.schedule(
      format('CREATE INDEX CONCURRENTLY %I ON %s %s', part.index_name, part.relation, definition),
      name => 'build ' || part.index_name, task => 'indexes', pool => 'example_indexes',
      serial_key => 'index ' || part.relation,
      settings => '{"maintenance_work_mem": "128MB"}');

    PERFORM asyncpool.schedule(
      format('ALTER INDEX %s.%I ATTACH PARTITION %s.%I',
             parent_schema, index_name, part.schema, part.index_name),
      name => 'attach ' || part.index_name, task => 'indexes', pool => 'example_indexes',
      depends_on => ARRAY[build]);
  END LOOP;
END
$$;

--
-- Trying it
--

CREATE TABLE events (id integer, account integer, happened_at timestamptz) PARTITION BY HASH (id);
CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 4, REMAINDER 0);
CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 4, REMAINDER 1);
CREATE TABLE events_2 PARTITION OF events FOR VALUES WITH (MODULUS 4, REMAINDER 2);
CREATE TABLE events_3 PARTITION OF events FOR VALUES WITH (MODULUS 4, REMAINDER 3);
INSERT INTO events
  SELECT n, n % 997, now() - n * interval '1 second' FROM generate_series(1, 100000) n;

BEGIN;
CALL index_partitions('events', 'by_account', '(account)');
CALL index_partitions('events', 'by_time', '(happened_at)');
COMMIT;

-- Use watch() here, not wait(): a concurrent build waits for every older
-- snapshot, and watch() holds none.
CALL asyncpool.watch(task => 'indexes');
SELECT asyncpool.graph(task => 'indexes');

SELECT indexrelid::regclass AS index, indisvalid AS valid
FROM pg_index WHERE indrelid = 'events'::regclass ORDER BY 1;
