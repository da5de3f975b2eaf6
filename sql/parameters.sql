--
-- Bad parameters are refused with a code and a message that names the cause.
--
\getenv abs_srcdir PG_ABS_SRCDIR
\set helpers :abs_srcdir /sql/helpers.psql
\i :helpers

\pset tuples_only on
\pset fieldsep '\n  '
CREATE FUNCTION refusals(template text, VARIADIC cases text[]) RETURNS TABLE (input text, error text)
LANGUAGE sql AS $$ SELECT c, error_of(format(template, c)) FROM unnest(cases) c $$;

-- What all four ways of submitting have in common.
CREATE TABLE common (arguments text);
INSERT INTO common VALUES
  ($$NULL$$),
  ($$'SELECT $1', 1, args_json => '[1]'$$),
  ($$'SELECT $1', args_json => '{"a": 1}'$$),
  ($$'SELECT $0'$$),
  ($$'SELECT', depends_on => '{999999999}'$$),
  ($$'SELECT', depends_on => '{NULL}'$$),
  ($$'SELECT', run_if => 'sometimes'$$),
  ($$'SELECT', pool => 'nowhere'$$),
  ($$'SELECT', max_wait => '-1s'$$),
  ($$'SELECT', run_at => 'infinity'$$),
  ($$'SELECT', timeout => '-1s'$$),
  ($$'SELECT', max_attempts => 0$$),
  ($$'SELECT', retry_delay => '-1s'$$),
  ($$'SELECT', settings => '[]'$$),
  ($$'SELECT', settings => '{"no_such_setting": 1}'$$),
  ($$'SELECT', settings => '{"work_mem": {"a": 1}}'$$),
  ($$'SELECT', settings => '{"work_mem": "plenty"}'$$),
  ($$'SELECT', notify => ''$$);
SELECT arguments, error_of(format('SELECT schedule(%s)', arguments)) FROM common;
SELECT f, arguments, 'differs from schedule()' FROM common, unnest('{try_schedule,spawn,try_spawn}'::text[]) f
WHERE code_of(format('SELECT %s(%s)', f, arguments)) <> code_of(format('SELECT schedule(%s)', arguments));

-- Extreme values that are fine.
SELECT outcome(spawn('SELECT 1', run_at => '-infinity', max_attempts => 2147483647, retry_delay => '0')),
       outcome(spawn('SELECT 1', timeout => '178000000 years', retry_delay => '178000000 years', max_wait => '178000000 years')),
       wait(spawn('SELECT pg_sleep(0.01)'), '178000000 years'), drain(timeout => '178000000 years');

-- Every function of ids, given NULL and unknown ones.
SELECT spawn('SELECT 1') AS good \gset
\pset fieldsep ' '
SELECT call, string_agg(code_of(format('SELECT ' || call, ids)), ' ' ORDER BY n)
FROM unnest(ARRAY['wait(%s)', 'wait_any(%s)', 'prioritize(%s, 1)', 'cancel(%s)', 'remove(%s)', 'retry(%s)', 'detach(%s)']) call,
     unnest(ARRAY['NULL', 'NULL::bigint', 'NULL::bigint[]', format('ARRAY[%s, NULL]', :good),
                  '999999999', '0', '-1', '9007199254740000', format('ARRAY[%s, 999999999]', :good)]) WITH ORDINALITY AS i(ids, n)
GROUP BY call ORDER BY call;
SELECT call, code_of(format(call, 'NULL')), code_of(format(call, 999999999))
FROM unnest(ARRAY['SELECT status(%s)', 'SELECT result_json(%s)', 'SELECT * FROM result(%s) AS t(n int)']) call;
SELECT outcome(:good);
\set VERBOSITY sqlstate
CALL watch(NULL);
CALL watch(999999999);
CALL watch(:good, '-1s');
\set VERBOSITY default
\pset fieldsep '\n  '

SELECT * FROM refusals('SELECT %s',
  $$wait('seven')$$, $$wait(spawn('SELECT'), '-1s')$$, $$wait_any(spawn('SELECT'), '-1s')$$, $$wait_any('{}')$$,
  $$prioritize(spawn('SELECT'), NULL)$$, $$drain(timeout => '-1s')$$,
  $$dependency('outside a job')$$,
  $$wait(spawn('SELECT dependency(NULL)'))$$, $$wait(spawn('SELECT report_progress(-1, 10)'))$$,
  $$wait(spawn('SELECT report_progress(1, -10)'))$$,
  $$schedule_graph('[]', max_wait => '-1s')$$,
  $$create_pool(NULL)$$, $$create_pool('')$$, $$alter_pool(NULL)$$, $$drop_pool(NULL)$$);

-- Pool settings, for create_pool() and alter_pool() alike.
SELECT arguments, error_of(format($$SELECT create_pool('bad', %s)$$, arguments)),
       code_of(format($$SELECT alter_pool('default', %s)$$, arguments))
FROM unnest(ARRAY[
  'min_workers => -1', 'max_workers => 0', 'min_workers => 3, max_workers => 2', 'queue_capacity => 0',
  $$idle_timeout => '-1s'$$, $$sample_interval => '0'$$, $$cooldown => '-1s'$$,
  'rate_limit => -1', $$rate_limit => 'NaN'$$]) arguments;

-- Recurring jobs.
SET client_min_messages = error;
SELECT * FROM refusals('SELECT cron(%s)',
  $$NULL, '@daily', 'SELECT'$$, $$'c', NULL, 'SELECT'$$, $$'c', '@daily', NULL$$, $$'c', '61 * * * *', 'SELECT'$$, $$'c', '0 0 30 2 *', 'SELECT'$$,
  $$'c', '@daily', 'SELEC'$$, $$'c', '@daily', 'SELECT $1'$$, $$'c', '@daily', 'SELECT', time_zone => 'Mars/Olympus'$$,
  $$'c', '@daily', 'SELECT', pool => 'nowhere'$$, $$'c', '@daily', 'SELECT', timeout => '-1s'$$, $$'c', '@daily', 'SELECT', max_attempts => 0$$,
  $$'c', '@daily', 'SELECT', retry_delay => '-1s'$$, $$'c', '@daily', 'SELECT', settings => '1'$$, $$'c', '@daily', 'SELECT', notify => ''$$);
SELECT * FROM refusals('SELECT %s', $$uncron('c')$$, $$cron_run('c')$$, $$uncron(NULL)$$, $$cron_run(NULL)$$);
