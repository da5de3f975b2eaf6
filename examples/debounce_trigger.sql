-- Keep a summary up to date from a trigger, recomputing it once for a burst of
-- changes, and outside the transactions that make them.
--
--   Run:       psql -f examples/debounce_trigger.sql
--   Clean up:  DROP SCHEMA example_debounce CASCADE;

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_debounce;
SET search_path = example_debounce;

--
-- The recipe
--

CREATE TABLE reviews (product integer NOT NULL, stars integer NOT NULL);
CREATE INDEX ON reviews (product);
CREATE TABLE ratings (product integer PRIMARY KEY, reviews bigint, stars numeric);

CREATE PROCEDURE recompute_rating(of_product integer) LANGUAGE sql AS $$
  INSERT INTO ratings
  SELECT of_product, count(*), round(avg(stars), 2) FROM reviews WHERE product = of_product
  ON CONFLICT (product) DO UPDATE SET reviews = excluded.reviews, stars = excluded.stars
$$;

-- run_at      leaves time for more changes to arrive.
-- dedupe_key  makes them share the job that is waiting.  That job does not start
--             until each of their transactions has ended, so it misses none.
-- serial_key  keeps a new job from overtaking one that is still running, and
--             having its result overwritten by the older one.
--
-- Keys belong to a role.  If several roles write the table, make this function
-- SECURITY DEFINER, so that all the jobs are its owner's.
CREATE FUNCTION review_changed() RETURNS trigger
LANGUAGE plpgsql SET search_path = example_debounce, pg_temp AS $$
BEGIN
  PERFORM asyncpool.schedule('CALL recompute_rating($1)', args => product, task => 'ratings',
                             run_at => clock_timestamp() + interval '500 ms',
                             dedupe_key => 'rating ' || product,
                             serial_key => 'rating ' || product)
  FROM (SELECT OLD.product UNION SELECT NEW.product) AS changed
  WHERE product IS NOT NULL;
  RETURN NULL;
END
$$;

CREATE TRIGGER review_changed AFTER INSERT OR UPDATE OR DELETE ON reviews
  FOR EACH ROW EXECUTE FUNCTION review_changed();

--
-- Trying it
--

-- Over a thousand changes to three products, in three transactions.
INSERT INTO reviews SELECT n % 3, 1 + n % 5 FROM generate_series(1, 900) n;
UPDATE reviews SET stars = 5 WHERE product = 1 AND stars = 4;
DELETE FROM reviews WHERE product = 2 AND stars = 1;

CALL asyncpool.watch(task => 'ratings');
SELECT cardinality(asyncpool.task('ratings')) AS recomputations;
SELECT * FROM ratings ORDER BY product;
