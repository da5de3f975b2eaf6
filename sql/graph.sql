--
-- graph(): the timeline, the Mermaid diagram, odd names, and refusals.
--
\pset format unaligned
\pset tuples_only on
\set VERBOSITY sqlstate
SET client_min_messages = warning;

-- Ids differ from run to run.  These leave out the timeline's first column, and
-- number the diagram's nodes from zero.
CREATE FUNCTION pg_temp.timeline(ids bigint[]) RETURNS text LANGUAGE sql AS $$
  SELECT regexp_replace(asyncpool.graph(ids), '^ *(id|\d+)  ', '', 'gn')
$$;
CREATE FUNCTION pg_temp.diagram(ids bigint[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  picture text := asyncpool.graph(ids, 'mermaid');
  node record;
BEGIN
  FOR node IN SELECT id, rank() OVER (ORDER BY id) - 1 AS n FROM unnest(ids) id LOOP
    picture := regexp_replace(picture, '\mj' || node.id || '\M', 'n' || node.n, 'g');
  END LOOP;
  RETURN picture;
END
$$;

-- Times differ too, so rewrite history: when a finished job began and ended.
CREATE PROCEDURE pg_temp.ran(job bigint, began interval, ended interval) LANGUAGE sql AS $$
  UPDATE asyncpool.job_state
  SET started_at = now() + began, finished_at = now() + ended WHERE id = job
$$;

CREATE FUNCTION pg_temp.job(name text, depends_on bigint[] DEFAULT NULL,
                            command text DEFAULT 'SELECT 1', run_if text DEFAULT NULL)
RETURNS bigint LANGUAGE sql AS $$
  SELECT asyncpool.schedule(command, name => name, depends_on => depends_on, run_if => run_if,
                            task => 'graph_pipeline')
$$;

SELECT pg_temp.job('load') AS load \gset
SELECT pg_temp.job('clean', ARRAY[:load]) AS clean \gset
SELECT pg_temp.job('check', ARRAY[:clean]) AS check \gset
SELECT pg_temp.job('index', ARRAY[:load]) AS index \gset
SELECT pg_temp.job('report', ARRAY[:check, :index]) AS report \gset
SELECT pg_temp.job('export', ARRAY[:load], 'SELECT 1/0') AS export \gset
SELECT pg_temp.job('upload', ARRAY[:export]) AS upload \gset
SELECT pg_temp.job('alert', ARRAY[:load], run_if => 'failed') AS alert \gset
SELECT asyncpool.wait(asyncpool.task('graph_pipeline'), raise_error => false);

-- The critical path has the most run time, not the most jobs or the last end.
BEGIN;
CALL pg_temp.ran(:load, '0s', '2s');
CALL pg_temp.ran(:clean, '2s', '3s');
CALL pg_temp.ran(:check, '3s', '3.004s');
CALL pg_temp.ran(:index, '2s', '7s');
CALL pg_temp.ran(:report, '7s', '9s');
CALL pg_temp.ran(:export, '9.75s', '10s');
SELECT pg_temp.timeline(asyncpool.task('graph_pipeline'));
SELECT pg_temp.diagram(asyncpool.task('graph_pipeline'));

-- Order and repeats do not matter, and jobs outside the set are left out.
SELECT pg_temp.timeline(ARRAY[:report, :clean, :check, :report]);
SELECT pg_temp.diagram(ARRAY[:report, :check]);

-- Jobs that were canceled or skipped are not on the critical path.
SELECT pg_temp.timeline(ARRAY[:load, :export, :upload, :alert]);
SELECT pg_temp.timeline(ARRAY[:upload, :alert]);

-- Long times, and a clock that went backward.
CALL pg_temp.ran(:load, '0s', '125s');
CALL pg_temp.ran(:clean, '3h 7min', '50h');
CALL pg_temp.ran(:check, '50h', '49h');
SELECT pg_temp.timeline(ARRAY[:load, :clean, :check]);
SELECT pg_temp.timeline(ARRAY[:check]);
ROLLBACK;

-- One id, typed or not, and none.
SELECT asyncpool.graph(:load) = asyncpool.graph(:'load'),
       asyncpool.graph(:load) ~ ('\n *' || :load || '  load  ok ');
SELECT asyncpool.graph('{}');
SELECT asyncpool.graph('{}', 'mermaid');

-- A running job has a bar up to now.  This one is spawned, and draws itself.
SELECT picture ~ '\n\d+  self  running .* \* \|#+ *\|\n'
FROM asyncpool.result(asyncpool.spawn('SELECT asyncpool.graph(asyncpool.current_job())',
                                      name => 'self')) AS (picture text);

-- Before anything has run, the deepest chain is the critical one.
BEGIN;
SELECT pg_temp.job('a') AS a \gset
SELECT pg_temp.job('b') AS b \gset
SELECT pg_temp.job('c', ARRAY[:b]) AS c \gset
SELECT pg_temp.job(NULL, ARRAY[:a, :c], E'\n  SELECT 1,\r\n\t2') AS d \gset
SELECT pg_temp.timeline(ARRAY[:a, :b, :c, :d]);
ROLLBACK;

-- Names stay text, and on their line.
BEGIN;
SELECT array_agg(pg_temp.job(name)) AS odd FROM unnest(ARRAY[
  'load_orders-2', ' ', 'end', E'two\nlines\r', E'\x1b[31mred\b\x7f', U&'a\0085b\2028c\202Ed',
  'café 日本語', repeat('長', 20), repeat('x', 33),
  '"] --> x["', '<script>alert(1)</script>', '`**bold**` _it_', '- $$x^2$$', '#quot; &amp;',
  '%%{init: {}}%%', 'fa:fa-user \n', 'direction TB', U&'\FB02°lt\00B6ß']) AS name \gset
SELECT pg_temp.timeline(:'odd');
SELECT pg_temp.diagram(:'odd');
ROLLBACK;

-- A deep chain needs no stack, and more than one fetch.
BEGIN;
SELECT array_agg(id) AS chain FROM asyncpool.schedule_graph((
  SELECT jsonb_agg(jsonb_build_object(
    'name', n::text, 'command', 'SELECT 1',
    'depends_on', CASE WHEN n > 1 THEN ARRAY[(n - 1)::text] END))
  FROM generate_series(1, 20000) n)) \gset
SELECT substring(asyncpool.graph(:'chain') FROM 'critical path: \d+ jobs');
SELECT regexp_count(asyncpool.graph(:'chain', 'mermaid'), '==>');
ROLLBACK;

-- The caller's search_path does not reach the query.
BEGIN;
CREATE SCHEMA graph_trap;
CREATE FUNCTION graph_trap.never(bigint, bigint) RETURNS boolean RETURN false;
CREATE OPERATOR graph_trap.= (LEFTARG = bigint, RIGHTARG = bigint, FUNCTION = graph_trap.never);
SET LOCAL search_path = graph_trap, pg_catalog;
SELECT asyncpool.graph(:load) LIKE '%load%';
ROLLBACK;

-- Refusals.
SELECT asyncpool.graph(:load, 'dot');
SELECT asyncpool.graph(:load, NULL);
SELECT asyncpool.graph(ARRAY[:load, NULL]);
SELECT asyncpool.graph(ARRAY[:load, 4000000000000]);

-- A role can draw what the view jobs shows it.
CREATE ROLE regress_graph_viewer;
GRANT USAGE ON SCHEMA asyncpool TO regress_graph_viewer;
SET ROLE regress_graph_viewer;
SELECT asyncpool.graph(:load);
RESET ROLE;
GRANT pg_read_all_stats TO regress_graph_viewer;
SET ROLE regress_graph_viewer;
SELECT asyncpool.graph(:load) LIKE '%load%';
RESET ROLE;

DROP OWNED BY regress_graph_viewer;
DROP ROLE regress_graph_viewer;
SELECT asyncpool.remove(asyncpool.task('graph_pipeline'));
