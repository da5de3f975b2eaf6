--
-- When schedules fire: cron fields, intervals, time zones and refusals.
--
\pset format unaligned
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';

-- The firings after "since" and before "until".
CREATE FUNCTION pg_temp.firings(schedule text, since timestamptz, until timestamptz,
                                zone text DEFAULT 'UTC')
RETURNS SETOF timestamptz LANGUAGE sql AS $$
  WITH RECURSIVE f(t) AS (
    SELECT asyncpool.cron_next(schedule, since, zone)
    UNION ALL
    SELECT asyncpool.cron_next(schedule, t, zone) FROM f WHERE t < until)
  SELECT t FROM f WHERE t < until
$$;

-- The next firing, or the whole error.
CREATE FUNCTION pg_temp.attempt(schedule text, after timestamptz DEFAULT '2024-01-10 12:00',
                                zone text DEFAULT 'UTC')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
  hint text;
BEGIN
  RETURN asyncpool.cron_next(schedule, after, zone);
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
  RETURN concat_ws(E'\n    ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''), nullif(hint, ''));
END
$$;

-- Syntax, from noon on Wednesday, 10 January 2024.
SELECT s AS schedule, pg_temp.attempt(s) AS next
FROM unnest(ARRAY[
  '* * * * *', '*/7 * * * *', '10-50/20 9,13 * * *', '0 0 * * 7', '0 0 * FEB-Apr Mon',
  '0 0 * march friday', '0 0 $ * *', '0 0 L 2 *', '0 0 20,l * *', '0 0 13 * fri',
  '0 0 */2 * fri', '0 0 29 2 */7', '0 3 * * * # nightly',
  '@hourly', '@daily', '@midnight', '@WEEKLY', '@monthly', '@yearly', '@annually']) s;
SELECT pg_temp.attempt(E' 30\t 4  * *\t* \r\n') AS untidy;

-- What other schedulers have added, with the first three firings of each.
SELECT s AS schedule,
       (SELECT string_agg(to_char(t, 'Dy DD Mon HH24:MI'), ', ')
        FROM (SELECT pg_temp.firings(s, '2024-01-10 12:00', '2025-01-01') LIMIT 3) f(t)) AS firings
FROM unnest(ARRAY[
  '0/5 * * * *', '5/20 * * * *', '0 0 ? * MON', '0 0 15 * ?', '0 0 * * sat-sun', '0 0 * * fri-mon',
  '0 22-2 * * *', '0 22-2/2 * * *', '0 0 1 nov-feb *', '0 0 * * 5#2', '0 0 * * fri#5', '0 0 * * 5L',
  '0 0 * * sunL,7#1', '0 0 L-2 * *', '0 0 LW * *', '0 0 1W 6,9,10 *', '0 0 * sept tues,thurs',
  '0, 30 9 * * mon, wed', '*/60 * * * *', '0 */24 * * *', 'daily', 'Weekly', '@minutely', '@quarterly',
  '@every 5m', '@every 1h30m', 'every 5 minutes', 'Every hour', '5 minutes # poll']) s;

-- What pasting adds: other spaces and dashes, a byte order mark, quotation marks.
SELECT pg_temp.attempt(s) AS pasted
FROM unnest(ARRAY[U&'0\00A09\00A0*\202F*\30001', U&'\FEFF0 9 * * 1\200B', U&'0 9 * * mon\2013tue', '"0 9 * * 1"',
                  U&' \20180 9 * * 1\2019 ', E'# weekly\n0 9 * * 1\n', U&'117\00A0hours']) s;

-- Strictly after, to the microsecond, on both sides of the server's epoch.
SELECT t AS after, asyncpool.cron_next('* * * * *', t) AS next
FROM unnest('{2024-01-10 11:59:59.999999, 2024-01-10 12:00, 1999-01-10 11:59:59.999999,
              1960-01-10 12:00:00.000001, 0044-03-15 12:00 BC}'::timestamptz[]) t;
SELECT asyncpool.cron_next('* * * * *') BETWEEN now() AND now() + '1 minute' AS from_now;

-- Clock changes: 02:30 is skipped on 10 March, 01:30 repeats on 3 November.
SET TimeZone = 'America/New_York';
SELECT s AS schedule, t AS firing
FROM unnest(ARRAY['30 2 * * *', '30 1 * * *']) s,
     unnest('{2024-03-09, 2024-11-02}'::timestamptz[]) d,
     pg_temp.firings(s, d, d + '3 days', 'America/New_York') t
ORDER BY s, t;
SELECT s AS schedule, count(*) AS firings, count(DISTINCT t::date) AS days
FROM unnest(ARRAY['30 2 * * *', '30 1 * * *']) s,
     pg_temp.firings(s, '2024-01-01', '2032-01-01', 'America/New_York') t
GROUP BY s ORDER BY s;
SELECT asyncpool.cron_next('30 1 * * *', '2024-11-03 01:10-05', 'America/New_York') AS not_again;
SELECT t AS hourly
FROM unnest('{2024-03-10, 2024-11-03}'::timestamptz[]) d,
     pg_temp.firings('30 * * * *', d, d + '4 hours', 'America/New_York') t
ORDER BY t;

-- A change of half an hour, and a whole day that was skipped.
SET TimeZone = 'UTC';
SELECT z AS zone, asyncpool.cron_next(s, t::timestamptz, z) AT TIME ZONE z AS local
FROM (VALUES ('15 2 * * *', '2024-10-05 00:00', 'Australia/Lord_Howe'),
             ('0 12 30 12 *', '2011-12-01 00:00', 'Pacific/Apia')) v(s, t, z);

-- Eight years, and then far beyond the changes that a zone's table lists.
SELECT schedule, zone, cardinality(expected) AS firings,
       expected = ARRAY(SELECT pg_temp.firings(schedule, '2024-01-01'::timestamp AT TIME ZONE zone,
                                               '2032-01-01'::timestamp AT TIME ZONE zone, zone))
         AS equal
FROM (VALUES ('0 9 1 * *'), ('0 9 $ * *'), ('0 9 * * 1-5')) s(schedule),
     (VALUES ('UTC'), ('America/New_York')) z(zone),
     LATERAL (SELECT array_agg(d AT TIME ZONE zone ORDER BY d) AS expected
              FROM generate_series(timestamp '2024-01-01 09:00', '2031-12-31 09:00', '1 day') d
              WHERE CASE schedule
                      WHEN '0 9 1 * *' THEN extract(day FROM d) = 1
                      WHEN '0 9 $ * *' THEN extract(day FROM d + '1 day') = 1
                      ELSE extract(isodow FROM d) <= 5
                    END) e
ORDER BY schedule COLLATE "C", zone;
SELECT ARRAY(SELECT pg_temp.firings('0 9 1 1,7 *', '2024-01-01', '3500-01-01', 'America/New_York')) =
       ARRAY(SELECT d AT TIME ZONE 'America/New_York'
             FROM generate_series(timestamp '2024-01-01 09:00', '3500-01-01', '6 months') d) AS equal;

-- Intervals.
SELECT s AS schedule, pg_temp.attempt(s) AS next
FROM unnest(ARRAY['1 second', ' 30 sEcOnDs ', '90 seconds', '250 ms', '00:05:00', '1 mon',
                  '1 day 2 hours 30 s', '1 day 02:00:00', '24:00:00', '@ 1 hour', 'PT15M']) s;

-- Their days are those of the given zone, and the session's zone is left alone.
SET TimeZone = 'Asia/Tokyo';
SELECT s AS schedule,
       asyncpool.cron_next(s, '2024-03-09 12:00-05', 'America/New_York')
         AT TIME ZONE 'America/New_York' AS local,
       timestamptz '2024-01-01 00:00+00' AS session
FROM unnest(ARRAY['1 day', '24 hours']) s;
SET TimeZone = 'UTC';

-- A wrong field is named.
SELECT pg_temp.attempt(s) AS error
FROM unnest(ARRAY['60 * * * *', '* 24 * * *', '* * 0 * *', '* * * 13 *', '* * * * 8',
                  '* * * * mo', '1,,2 * * * *', '* * $x * *', '*/0 * * * *', '? * * * *',
                  'H * * * *', '0 0 * * 5#6', '0 0 * * L', '0 0 L-31 * *']) s;

-- What could be meant in two ways is not guessed at.
SELECT pg_temp.attempt(s) AS error
FROM unnest(ARRAY['02:00', '00:30', '14:30:00', 'every 9:15', '1 day 02:00', '1 hour 30', '1,5 hours',
                  '1M', '*/90 * * * *', '0 */36 * * *', '0 0 */45 * *', '0 9-17/12 * * *', '0 9-5 * * *']) s;
SELECT z AS zone, pg_temp.attempt('@daily', zone => z) AS error FROM unnest(ARRAY['+05:30', 'EST']) z;
SELECT z AS zone, split_part(pg_temp.attempt('@daily', zone => z), E'\n', 1) AS next
FROM unnest(ARRAY['UTC+3', 'GMT-8', '-08', '3', 'Europe/Berlin+1', 'Etc/GMT+5:30', 'cet', 'PST', 'UTC+0', '+00:00',
                  'etc/gmt-3', 'EST5EDT', 'CET-1CEST,M3.5.0,M10.5.0/3', ' asia/kolkata ']) z;

-- Forms that belong to other schedulers, or to none.
SELECT pg_temp.attempt(s) AS error
FROM unnest(ARRAY['0 0 12 * * ?', 'CRON_TZ=Asia/Tokyo 0 9 * * *', 'at 2am', 'every day at 2am', 'every mon']) s;

-- A mistyped cron schedule is not taken for an interval.
SELECT pg_temp.attempt(s) AS error
FROM unnest(ARRAY['5 * * *', '60 * * * mon', '5', '', '0 0 0 * * *', '30 secnds']) s;

-- Schedules that name no time to come.
SELECT pg_temp.attempt(s) AS error
FROM unnest(ARRAY['0 0 30 2 *', '0 0 31 4,6 *', '0 0 */31 * 5#2', '@reboot', '@often', '0 seconds', '1 day ago',
                  '1 month -30 days', '-1 hour 90 minutes', '1000000 years', 'infinity']) s;
SELECT pg_temp.attempt('* 2 8-14 3 */7', zone => 'America/New_York') AS error;

-- Bad zones and starting times.
SELECT pg_temp.attempt('@daily', zone => z) AS error FROM unnest(ARRAY['Mars/Olympus', '']) z;
SELECT pg_temp.attempt(s, t) AS error
FROM unnest(ARRAY['@daily', '1 day']) s,
     unnest('{-infinity, 294276-12-31 12:00, infinity}'::timestamptz[]) t
ORDER BY s COLLATE "C", t;

RESET TimeZone;
RESET DateStyle;
