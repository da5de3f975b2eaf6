-- Refresh materialized views in dependency order, as many at once as that
-- order allows, and raise an alert if any of them fails.
--
--   Run:       psql -f examples/refresh_materialized_views.sql
--   Clean up:  DROP SCHEMA example_refresh CASCADE;

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_refresh;
SET search_path = example_refresh;

--
-- The recipe
--

-- The materialized views that each one reads, directly or through plain views.
CREATE VIEW matview_inputs AS
  WITH RECURSIVE reads AS (
    SELECT DISTINCT r.ev_class AS reader, d.refobjid AS input
    FROM pg_rewrite r
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
    WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid <> r.ev_class
  ), reaches AS (
    SELECT reader, input
    FROM reads JOIN pg_class c ON c.oid = reader AND c.relkind = 'm'
    UNION
    SELECT reaches.reader, reads.input
    FROM reaches
    JOIN pg_class c ON c.oid = reaches.input AND c.relkind = 'v'
    JOIN reads ON reads.reader = reaches.input
  )
  SELECT reader, input
  FROM reaches JOIN pg_class c ON c.oid = input AND c.relkind = 'm';

CREATE TABLE alerts (raised_at timestamptz DEFAULT now(), matview text, error text);

-- The alert step: record which of its own dependencies failed, and why.
CREATE PROCEDURE raise_alert() LANGUAGE sql AS $$
  INSERT INTO alerts (matview, error)
  SELECT name, error_message
  FROM asyncpool.jobs
  WHERE status = 'failed' AND id = ANY (
    (SELECT depends_on FROM asyncpool.jobs WHERE id = asyncpool.current_job())::bigint[])
$$;

-- One job for each materialized view of a schema, or of the whole database.
-- A job runs with the search_path that it was submitted under, so pinning it
-- here settles what the names in the commands mean.
CREATE PROCEDURE refresh_all(only_schema regnamespace DEFAULT NULL)
LANGUAGE sql SET search_path FROM CURRENT AS $$
  WITH matviews AS (
    SELECT oid, oid::regclass::text AS name
    FROM pg_class
    WHERE relkind = 'm' AND relnamespace = coalesce(only_schema, relnamespace)
  ), jobs AS (
    SELECT name, 'REFRESH MATERIALIZED VIEW ' || name AS command, 'ok' AS run_if,
           ARRAY(SELECT i.name FROM matview_inputs JOIN matviews i ON i.oid = input
                 WHERE reader = m.oid) AS depends_on
    FROM matviews m
    UNION ALL
    SELECT 'raise alert', 'CALL raise_alert()', 'failed', ARRAY(SELECT name FROM matviews)
  )
  SELECT asyncpool.schedule_graph((SELECT jsonb_agg(jobs) FROM jobs), task => 'refresh')
$$;

--
-- Trying it
--

CREATE TABLE orders (day date, product text, quantity integer, amount numeric);

CREATE MATERIALIZED VIEW daily_sales AS
  SELECT day, product, sum(quantity) AS quantity, sum(amount) AS amount
  FROM orders GROUP BY day, product;
CREATE VIEW product_sales AS
  SELECT product, sum(quantity) AS quantity, sum(amount) AS amount
  FROM daily_sales GROUP BY product;
CREATE MATERIALIZED VIEW revenue AS
  SELECT sum(amount) AS amount FROM daily_sales;
CREATE MATERIALIZED VIEW unit_prices AS
  SELECT product, round(amount / quantity, 2) AS price FROM product_sales;
CREATE MATERIALIZED VIEW dashboard AS
  SELECT (SELECT amount FROM revenue) AS revenue, max(price) AS top_price FROM unit_prices;

-- All goes well, so the alert step is skipped.
INSERT INTO orders VALUES ('2025-03-01', 'tea', 10, 30), ('2025-03-02', 'coffee', 5, 25);
CALL refresh_all('example_refresh');
CALL asyncpool.watch(task => 'refresh');
SELECT asyncpool.graph(task => 'refresh');
TABLE dashboard;

-- A quantity of zero breaks unit_prices.  The dashboard, which reads it, is
-- canceled and keeps its old contents; revenue is refreshed all the same.
INSERT INTO orders VALUES ('2025-03-03', 'gift card', 0, 20);
CALL refresh_all('example_refresh');
CALL asyncpool.watch(task => 'refresh', raise_error => false);
SELECT asyncpool.graph(task => 'refresh');
SELECT matview, error FROM alerts;

-- To refresh the whole database every night:
--   SELECT asyncpool.cron('nightly refresh', '0 3 * * *', 'CALL example_refresh.refresh_all()');
