--
-- An argument in args_json takes the type that the command calls for, and where
-- the command calls for none, the type that it has in JSON.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

CREATE FUNCTION answer(command text, arguments jsonb) RETURNS jsonb LANGUAGE sql AS
  $$ SELECT result_json(spawn(command, args_json => arguments)) -> 0 -> 'v' $$;
CREATE TABLE item (code text, due date, sizes integer[], extra jsonb);
INSERT INTO item (code) VALUES ('5');

SELECT command, arguments, answer(command, arguments) FROM (VALUES
  ('SELECT $1 > $2 AS v', '[10, 9]'::jsonb),
  ('SELECT $1 + $2 + $3 AS v', '[1, 2, 0.5]'),
  ('SELECT $1 + $2 AS v', '[1, null]'),
  ('SELECT $1 || $2 AS v', '["got ", {"a": 1}]'),
  ('SELECT ARRAY[$1, $2] AS v', '["a", 5]'),
  ('SELECT -$1 AS v', '[3]'),
  ('SELECT greatest($1, $2, $3) AS v', '[10, 9, null]'),
  ('SELECT $2 BETWEEN $1 AND $3 AS v', '[2, 10, 30]'),
  ('SELECT $1 ->> ''a'' AS v', '[{"a": "x"}]'),
  ('SELECT $1 || $2 AS v', '[[1], [2]]'),
  ('SELECT jsonb_build_array($1, $2, $3, $4, $5) AS v', '[1.50, true, "1", {"a": 1}, null]'),
  ('SELECT to_jsonb($1) AS v', '["x"]'),
  ('SELECT max(x) AS v FROM (VALUES ($1), ($2)) t(x)', '[10, 9]'),
  -- A number picks the function that the same literal would.
  ('SELECT ''[10, 20]''::jsonb -> $1 AS v', '[0]'),
  ('SELECT ''[10, 20]''::jsonb - $1 AS v', '[0]'),
  ('SELECT substring(''hello world'' FROM $1) AS v', '[3]'),
  ('SELECT round($1) AS v', '[2.5]'),
  ('SELECT abs($1)::bigint AS v', '[-9007199254740993]'),
  ('SELECT ARRAY[date ''2027-01-31'' + $1, date ''2027-01-31'' - $2] AS v', '[3, 3]'),
  ('SELECT current_date > current_date - $1 AS v', '[3]'),
  ('SELECT date ''2027-01-31'' - $1 AS v', '[3]'),
  ('SELECT ARRAY[$1 + $2, $3 + $4, $5 / $6] AS v', '[0.5, 1, 5000000000, 1, 7, 2]'),
  ('SELECT ARRAY[pg_typeof($1), pg_typeof($2), pg_typeof($3), pg_typeof($4)] AS v', '[-2147483648, 2147483648, 9223372036854775808, 1.0]'),
  -- The command's types come first.
  ('SELECT real ''0.1'' = $1 AS v', '[0.1]'),
  ('SELECT $1::date AS v', '[20270131]'),
  ('SELECT $1::text > $2::text AS v', '[10, 9]'),
  ('SELECT $1 || $2 AS v', '[1, 2]'),
  ('SELECT length($1) AS v', '[1.50]'),
  ('SELECT $1 / 2 AS v', '[7]'),
  ('SELECT $2 > $3 AS v FROM item WHERE code = $1', '[5, 10, 9]'),
  ('SELECT code AS v FROM item WHERE $1 IS NULL OR code = $1', '[5]'),
  ('INSERT INTO item VALUES ($1, $2, $3, to_jsonb($4 + $5)) RETURNING item AS v', '[true, "2027-01-31", [1, 2], 1, 2]'),
  ('SELECT $1 + $2; SELECT $3 AS v', '[1, 2, false]')) c(command, arguments);

-- A mistake in the command is reported as it is.
SELECT code_of($$SELECT answer('SELECT $1 + $2 FROM missing', '[1, 2]')$$) AS no_table,
       code_of($$SELECT answer('SELECT missing($1)', '[1]')$$) AS no_function,
       code_of($$SELECT answer('SELECT $1 + $2', '["a", "b"]')$$) AS no_operator;

-- A plan made for numbers is not used for strings, nor the reverse.
SELECT create_pool('lone', max_workers => 1);
SELECT arguments, array_agg(result_json(spawn('SELECT $1 > $2 AS v', args_json => arguments, pool => 'lone')) -> 0 -> 'v')
FROM unnest(ARRAY['[10, 9]', '["10", "9"]']::jsonb[]) arguments, generate_series(1, 4)
GROUP BY arguments ORDER BY arguments;
SELECT drop_pool('lone');
