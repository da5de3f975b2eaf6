--
-- PostgreSQL database dump
--


-- Dumped from database version 15.20 (Debian 15.20-0+deb12u1)
-- Dumped by pg_dump version 15.20 (Debian 15.20-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: asyncpool; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA asyncpool;


--
-- Name: asyncpool; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS asyncpool WITH SCHEMA asyncpool;


--
-- Name: EXTENSION asyncpool; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON EXTENSION asyncpool IS 'durable job graphs on self-sizing pools of background workers';


--
-- Name: mood; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.mood AS ENUM (
    'calm'
);


--
-- Name: mark(text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.mark(VARIADIC words text[]) RETURNS void
    LANGUAGE sql
    AS $$INSERT INTO public.ledger VALUES (array_to_string(words, '/', 'null'))$$;


--
-- Name: mark_later(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.mark_later(word text) RETURNS bigint
    LANGUAGE sql
    RETURN asyncpool.schedule('SELECT public.mark($1)'::text, word);


--
-- Name: my_cron_jobs; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.my_cron_jobs AS
 SELECT cron_jobs.name,
    cron_jobs.owner,
    cron_jobs.schedule,
    cron_jobs.time_zone,
    cron_jobs.command,
    cron_jobs.active,
    cron_jobs.next_run_at,
    cron_jobs.last_job_id,
    cron_jobs.last_status,
    cron_jobs.last_success_at
   FROM asyncpool.cron_jobs;


--
-- Name: my_jobs; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.my_jobs AS
 SELECT jobs.id,
    jobs.name,
    jobs.task,
    jobs.run,
    jobs.pool,
    jobs.owner,
    jobs.command,
    jobs.args,
    jobs.status,
    jobs.wait_reason,
    jobs.blocked_by,
    jobs.priority,
    jobs.initial_priority,
    jobs.depends_on,
    jobs.run_if,
    jobs.dedupe_key,
    jobs.serial_key,
    jobs.waiters,
    jobs.attempts,
    jobs.max_attempts,
    jobs.timeout,
    jobs.submitted_at,
    jobs.run_at,
    jobs.started_at,
    jobs.finished_at,
    jobs.pid,
    jobs.progress_done,
    jobs.progress_total,
    jobs.progress_message,
    jobs.command_tag,
    jobs.rows,
    jobs.error_code,
    jobs.error_message,
    jobs.error_detail,
    jobs.error_hint,
    jobs.error_context
   FROM asyncpool.jobs;


--
-- Name: my_pools; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.my_pools AS
 SELECT stat_pools.pool,
    stat_pools.state,
    stat_pools.min_workers,
    stat_pools.max_workers,
    stat_pools.workers,
    stat_pools.busy_workers,
    stat_pools.queue_capacity,
    stat_pools.queue_depth,
    stat_pools.blocked,
    stat_pools.delayed,
    stat_pools.ready,
    stat_pools.running,
    stat_pools.oldest_ready_age,
    stat_pools.jobs_submitted,
    stat_pools.jobs_succeeded,
    stat_pools.jobs_failed,
    stat_pools.jobs_canceled,
    stat_pools.jobs_skipped,
    stat_pools.jobs_retried,
    stat_pools.jobs_rejected,
    stat_pools.total_queue_time,
    stat_pools.total_exec_time,
    stat_pools.workers_started,
    stat_pools.workers_stopped,
    stat_pools.stats_reset,
    stat_pools.target_workers,
    stat_pools.idle_timeout,
    stat_pools.sample_interval,
    stat_pools.cooldown,
    stat_pools.rate_limit
   FROM asyncpool.stat_pools;


--
-- Name: my_tasks; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.my_tasks AS
 SELECT tasks.task,
    tasks.run,
    tasks.owner,
    tasks.jobs,
    tasks.pending,
    tasks.running,
    tasks.succeeded,
    tasks.failed,
    tasks.canceled,
    tasks.skipped,
    tasks.submitted_at,
    tasks.finished_at
   FROM asyncpool.tasks;


--
-- Name: contents; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.contents AS
 SELECT format('job %s'::text, ROW(my_jobs.id, my_jobs.name, my_jobs.task, my_jobs.run, my_jobs.pool, my_jobs.owner, my_jobs.command, my_jobs.args,
        CASE
            WHEN (my_jobs.finished_at IS NOT NULL) THEN my_jobs.status
            ELSE NULL::text
        END, my_jobs.initial_priority, my_jobs.depends_on, my_jobs.run_if, my_jobs.dedupe_key, my_jobs.serial_key, my_jobs.attempts, my_jobs.max_attempts, my_jobs.timeout, EXTRACT(epoch FROM my_jobs.submitted_at), EXTRACT(epoch FROM my_jobs.run_at), EXTRACT(epoch FROM my_jobs.started_at), EXTRACT(epoch FROM my_jobs.finished_at), my_jobs.progress_done, my_jobs.progress_total, my_jobs.progress_message, my_jobs.command_tag, my_jobs.rows, my_jobs.error_code, my_jobs.error_message, my_jobs.error_detail, my_jobs.error_hint, my_jobs.error_context)) AS line
   FROM public.my_jobs
  WHERE (my_jobs.id <= 28)
UNION ALL
 SELECT format('result %s'::text, asyncpool.result_json((1)::bigint)) AS line
UNION ALL
 SELECT format('task %s'::text, ROW(my_tasks.task, my_tasks.run, my_tasks.owner, my_tasks.jobs, my_tasks.pending, my_tasks.succeeded, my_tasks.failed)) AS line
   FROM public.my_tasks
  WHERE (my_tasks.task = ANY (ARRAY['history'::text, 'rare'::text]))
UNION ALL
 SELECT format('pool %s'::text, ROW(my_pools.pool, my_pools.state, my_pools.min_workers, my_pools.max_workers, my_pools.queue_capacity, my_pools.idle_timeout, my_pools.sample_interval, my_pools.cooldown, my_pools.rate_limit)) AS line
   FROM public.my_pools
UNION ALL
 SELECT format('entry %s'::text, ROW(my_cron_jobs.name, my_cron_jobs.owner, my_cron_jobs.schedule, my_cron_jobs.time_zone, my_cron_jobs.command, my_cron_jobs.active, EXTRACT(epoch FROM my_cron_jobs.next_run_at), my_cron_jobs.last_job_id, my_cron_jobs.last_status, EXTRACT(epoch FROM my_cron_jobs.last_success_at))) AS line
   FROM public.my_cron_jobs
  WHERE (my_cron_jobs.name = ANY (ARRAY['inactive'::text, 'rare'::text]));


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: item; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.item (
    id integer,
    label text,
    moods public.mood[]
);


--
-- Name: ledger; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.ledger (
    tag text,
    who name DEFAULT CURRENT_USER,
    at timestamp with time zone DEFAULT clock_timestamp()
);


--
-- Name: my_scaling; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.my_scaling AS
 SELECT stat_scaling.decided_at,
    stat_scaling.pool,
    stat_scaling.workers_before,
    stat_scaling.workers_after,
    stat_scaling.reason,
    stat_scaling.throughput
   FROM asyncpool.stat_scaling;


--
-- Name: my_server; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.my_server AS
 SELECT stat_server.preloaded,
    stat_server.launcher_pid,
    stat_server.workers,
    stat_server.max_workers,
    stat_server.worker_start_failures,
    stat_server.memory_bytes,
    stat_server.max_memory_bytes
   FROM asyncpool.stat_server;


--
-- Name: my_workers; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.my_workers AS
 SELECT stat_workers.pid,
    stat_workers.datname,
    stat_workers.pool,
    stat_workers.usename,
    stat_workers.state,
    stat_workers.job_id,
    stat_workers.job_name,
    stat_workers.job_start,
    stat_workers.backend_start,
    stat_workers.jobs_run
   FROM asyncpool.stat_workers;


--
-- Name: original_contents; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.original_contents (
    line text
);


--
-- Name: switch; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.switch (
    closed boolean
);


--
-- Name: tick; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tick (
    job bigint,
    word text
);


--
-- Data for Name: cron_entry; Type: TABLE DATA; Schema: asyncpool; Owner: -
--

COPY asyncpool.cron_entry (id, name, owner, origin, schedule, time_zone, active, next_run_at, last_job_id, last_success_at, template) FROM stdin;
26	inactive	bob	1657036501908990219	30 3 * * sat	Europe/Berlin	f	\N	\N	\N	(,,,bob,,,t,,"SELECT mark('inactive', ($1 + 1)::text)",,,Etc/UTC,,,,,[1],,,,,,,,,,,,,)
27	rare	alice	1657036501908990219	100 years	UTC	t	2127-01-04 15:33:06.314382+00	28	\N	(,,,alice,2,2,t,,"SELECT mark('rare', $1::text, $2, current_setting('work_mem'))","{public.mood,text}","{calm,""a \\\\""b\\\\""""}",Etc/UTC,,,,{work_mem=9MB},,,,,,,,,01:00:00,00:01:00,news,,,)
29	tick	alice	1657036501908990219	1 second	UTC	t	2027-01-04 15:33:07.3156+00	\N	\N	(,,,alice,,,t,,"INSERT INTO tick VALUES (asyncpool.current_job(), $1)",{text},{tock},Etc/UTC,,,,,,,,,,,,,,,,,,)
\.


--
-- Data for Name: job; Type: TABLE DATA; Schema: asyncpool; Owner: -
--

COPY asyncpool.job (id, origin, submitted_at, owner, priority, max_attempts, needs_login, run_if, command, arg_types, args, time_zone, search_path, date_style, interval_style, settings, args_json, withheld, pool, name, task, run, depends_on, run_at, timeout, retry_delay, notify, dedupe_key, serial_key, turn) FROM stdin;
1	1657036501908990219	2027-01-04 15:33:06.285696+00	alice	\N	\N	t	\N	\n\tSELECT mark('ok'), asyncpool.report_progress(3, 4, 'nearly');\n\tSELECT n, 'März' AS word, NULL::date AS nothing, ARRAY[n, 0] AS pair, 'calm'::mood,\n\t\tROW(n, 'a "b"', '{calm}')::item AS item\n\tFROM generate_series(1, 2) n	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	ok	history	1	\N	\N	\N	\N	\N	\N	\N	\N
2	1657036501908990219	2027-01-04 15:33:06.286138+00	alice	\N	2	t	\N	DO 'BEGIN RAISE ''no'' USING ERRCODE = ''U0001'', DETAIL = ''Why.'', HINT = ''How.''; END'	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	failed	history	1	\N	\N	\N	00:00:00.001	\N	\N	\N	\N
3	1657036501908990219	2027-01-04 15:33:06.286333+00	alice	\N	\N	t	\N	SELECT mark('canceled')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	canceled	\N	\N	\N	2200-01-01 00:00:00+00	\N	\N	\N	\N	\N	\N
4	1657036501908990219	2027-01-04 15:33:06.287198+00	alice	\N	\N	t	f	SELECT mark('skipped')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	skipped	\N	\N	{1}	\N	\N	\N	\N	\N	\N	\N
5	1657036501908990219	2027-01-04 15:33:06.287386+00	alice	\N	\N	t	\N	SELECT mark('mended'), 1 / count(*) FROM switch	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	mended	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
6	1657036501908990219	2027-01-04 15:33:06.287565+00	alice	\N	\N	t	\N	SELECT mark('revived')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	revived	\N	\N	{5}	\N	\N	\N	\N	\N	\N	\N
7	1657036501908990219	2027-01-04 15:33:06.287744+00	alice	\N	\N	t	\N	SELECT mark('removed')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	removed	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
8	1657036501908990219	2027-01-04 15:33:06.295699+00	alice	\N	2	t	\N	SELECT 1 / 0	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	retrying late	\N	\N	\N	\N	\N	50 years	\N	\N	\N	\N
9	1657036501908990219	2027-01-04 15:33:06.296096+00	alice	\N	3	t	\N	\n\tSELECT pg_advisory_xact_lock_shared(1);\n\tSELECT mark('retrying'), 1 / count(*) FROM switch	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	retrying	\N	\N	\N	\N	\N	00:00:00.001	\N	\N	\N	\N
10	1657036501908990219	2027-01-04 15:33:06.308881+00	alice	3	\N	t	\N	SELECT mark($1::text, $2, ($3 + 1)::text, $4::text, $5::text, $6[2]::text)	{integer,text,date,integer,public.mood,integer[]}	{42,März,2027-01-31,NULL,calm,"{1,2}"}	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	typed	\N	\N	\N	\N	01:00:00	\N	news	\N	\N	\N
11	1657036501908990219	2027-01-04 15:33:06.309153+00	alice	\N	\N	t	\N	SELECT mark('row', ($1).id::text, ($1).label, ($1).moods[1]::text)	{public.item}	{"(7,\\"a,b\\",{calm})"}	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	row	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
12	1657036501908990219	2027-01-04 15:33:06.309318+00	alice	\N	\N	t	\N	SELECT mark('json', ($1 + 1)::text, $2::jsonb ->> 'k')	\N	\N	Etc/UTC	\N	\N	\N	\N	[1, {"k": "v"}]	\N	paused	json	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
13	1657036501908990219	2027-01-04 15:33:06.31035+00	alice	\N	\N	t	\N	SELECT mark('temporary', $1::text)	{pg_temp_3.fleeting}	{(1)}	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	temporary	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
14	1657036501908990219	2027-01-04 15:33:06.310954+00	alice	\N	\N	t	\N	SELECT mark('settings', current_setting('work_mem'), current_setting('TimeZone'))	\N	\N	Asia/Tokyo	\N	\N	\N	{work_mem=7MB}	\N	\N	paused	settings	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
15	1657036501908990219	2027-01-04 15:33:06.311382+00	alice	\N	\N	t	\N	SELECT mark('due')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	due	\N	\N	\N	2027-01-04 15:33:06.32117+00	\N	\N	\N	\N	\N	\N
16	1657036501908990219	2027-01-04 15:33:06.311555+00	alice	\N	\N	t	\N	SELECT mark('delayed')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	delayed	\N	\N	\N	2200-01-01 00:00:00+00	\N	\N	\N	\N	\N	\N
17	1657036501908990219	2027-01-04 15:33:06.31171+00	alice	\N	\N	t	\N	SELECT mark('blocked', asyncpool.result_json(asyncpool.dependency('ok')) #>> '{1,item,label}')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	blocked	\N	\N	{1,10}	\N	\N	\N	\N	\N	\N	\N
18	1657036501908990219	2027-01-04 15:33:06.311884+00	alice	\N	\N	t	f	SELECT mark('handler')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	handler	\N	\N	{2,10}	\N	\N	\N	\N	\N	\N	\N
19	1657036501908990219	2027-01-04 15:33:06.312038+00	alice	\N	\N	t	a	SELECT mark('survivor')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	survivor	\N	\N	{7,10}	\N	\N	\N	\N	\N	\N	\N
20	1657036501908990219	2027-01-04 15:33:06.312456+00	alice	\N	\N	t	\N	SELECT mark('graph', $1)	\N	\N	Etc/UTC	\N	\N	\N	\N	["1"]	\N	paused	first	history	2	\N	\N	\N	\N	\N	\N	\N	\N
21	1657036501908990219	2027-01-04 15:33:06.312464+00	alice	\N	\N	t	\N	SELECT mark('graph', $1)	\N	\N	Etc/UTC	\N	\N	\N	\N	["2"]	\N	paused	second	history	2	{20}	\N	\N	\N	\N	\N	\N	\N
22	1657036501908990219	2027-01-04 15:33:06.312714+00	bob	1	\N	t	\N	SELECT mark('line', $1::text)	{integer}	{1}	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	line	\N	\N	\N	\N	\N	\N	\N	\N	line	\N
23	1657036501908990219	2027-01-04 15:33:06.313124+00	bob	2	\N	t	\N	SELECT mark('line', $1::text)	{integer}	{2}	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	line	\N	\N	\N	\N	\N	\N	\N	\N	line	\N
24	1657036501908990219	2027-01-04 15:33:06.31313+00	bob	3	\N	t	\N	SELECT mark('line', $1::text)	{integer}	{3}	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	line	\N	\N	\N	\N	\N	\N	\N	\N	line	\N
25	1657036501908990219	2027-01-04 15:33:06.313302+00	bob	\N	\N	t	\N	SELECT mark('single')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	paused	single	\N	\N	\N	\N	\N	\N	\N	once	\N	\N
28	1657036501908990219	2027-01-04 15:33:06.314834+00	alice	2	2	t	\N	SELECT mark('rare', $1::text, $2, current_setting('work_mem'))	{public.mood,text}	{calm,"a \\"b\\""}	Etc/UTC	\N	\N	\N	{work_mem=9MB}	\N	\N	\N	rare	rare	1	\N	\N	01:00:00	00:01:00	news	\N	\N	\N
30	1657036501908990219	2027-01-04 15:33:06.320229+00	alice	\N	\N	t	\N	SELECT pg_advisory_xact_lock_shared(2); SELECT mark('interrupted')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	interrupted	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
31	1657036501908990219	2027-01-04 15:33:06.320436+00	alice	\N	\N	t	\N	BEGIN; SELECT mark('part', '1'); COMMIT;\n\tSELECT pg_advisory_xact_lock_shared(2); SELECT mark('part', '2')	\N	\N	Etc/UTC	\N	\N	\N	\N	\N	\N	\N	partly	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
\.


--
-- Data for Name: job_state; Type: TABLE DATA; Schema: asyncpool; Owner: -
--

COPY asyncpool.job_state (id, started_at, finished_at, rows, attempts, status, removed, command_tag, priority, retry_at, cause, error_code, error_message, error_detail, error_hint, error_context, progress_done, progress_total, progress_message, result_names, result_types, result_values) FROM stdin;
3	\N	2027-01-04 15:33:06.286734+00	\N	0	c	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
1	2027-01-04 15:33:06.290594+00	2027-01-04 15:33:06.291751+00	2	1	o	f	SELECT	\N	\N	\N	\N	\N	\N	\N	\N	3	4	nearly	{n,word,nothing,pair,mood,item}	{integer,text,date,integer[],public.mood,public.item}	{1,März,NULL,"{1,0}",calm,"(1,\\"a \\"\\"b\\"\\"\\",{calm})",2,März,NULL,"{2,0}",calm,"(2,\\"a \\"\\"b\\"\\"\\",{calm})"}
5	2027-01-04 15:33:06.291811+00	2027-01-04 15:33:06.292282+00	\N	1	f	f	\N	\N	\N	\N	22012	division by zero	\N	\N	\N	\N	\N	\N	\N	\N	\N
2	2027-01-04 15:33:06.293778+00	2027-01-04 15:33:06.293949+00	\N	2	f	f	\N	\N	\N	\N	U0001	no	Why.	How.	PL/pgSQL function inline_code_block line 1 at RAISE	\N	\N	\N	\N	\N	\N
4	\N	2027-01-04 15:33:06.291859+00	\N	0	s	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
6	\N	2027-01-04 15:33:06.292301+00	\N	0	c	f	\N	\N	\N	5	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
8	2027-01-04 15:33:06.295917+00	\N	\N	1	p	f	\N	\N	2076-04-16 15:33:06.296017+00	\N	22012	division by zero	\N	\N	\N	\N	\N	\N	\N	\N	\N
9	2027-01-04 15:33:06.299088+00	\N	\N	1	p	f	\N	\N	2027-01-04 15:33:06.309175+00	\N	22012	division by zero	\N	\N	\N	\N	\N	\N	\N	\N	\N
7	2027-01-04 15:33:06.291859+00	2027-01-04 15:33:06.291926+00	1	1	o	t	SELECT	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{mark}	{void}	{NULL}
28	2027-01-04 15:33:06.314977+00	2027-01-04 15:33:06.31534+00	1	1	o	f	SELECT	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{mark}	{void}	{NULL}
31	2027-01-04 15:33:06.320628+00	\N	\N	1	r	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
\.


--
-- Data for Name: pool; Type: TABLE DATA; Schema: asyncpool; Owner: -
--

COPY asyncpool.pool (name, min_workers, max_workers, queue_capacity, idle_timeout, sample_interval, cooldown, rate_limit, stopped) FROM stdin;
default	2	5	1000000	00:00:05	00:00:00.1	00:00:00.2	0	f
paused	1	2	77	00:00:07	00:00:00.05	00:00:01	500.5	t
\.


--
-- Data for Name: item; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.item (id, label, moods) FROM stdin;
\.


--
-- Data for Name: ledger; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.ledger (tag, who, at) FROM stdin;
ok	alice	2027-01-04 15:33:06.291488+00
removed	alice	2027-01-04 15:33:06.291917+00
rare/calm/a "b"/9MB	alice	2027-01-04 15:33:06.315307+00
part/1	alice	2027-01-04 15:33:06.320791+00
\.


--
-- Data for Name: original_contents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.original_contents (line) FROM stdin;
job (1,ok,history,1,default,alice,"\n\tSELECT mark('ok'), asyncpool.report_progress(3, 4, 'nearly');\n\tSELECT n, 'März' AS word, NULL::date AS nothing, ARRAY[n, 0] AS pair, 'calm'::mood,\n\t\tROW(n, 'a ""b""', '{calm}')::item AS item\n\tFROM generate_series(1, 2) n",,ok,0,,ok,,,1,1,,1799076786.285696,,1799076786.290594,1799076786.291751,3,4,nearly,SELECT,2,,,,,)
job (2,failed,history,1,default,alice,"DO 'BEGIN RAISE ''no'' USING ERRCODE = ''U0001'', DETAIL = ''Why.'', HINT = ''How.''; END'",,failed,0,,ok,,,2,2,,1799076786.286138,,1799076786.293778,1799076786.293949,,,,,,U0001,no,Why.,How.,"PL/pgSQL function inline_code_block line 1 at RAISE")
job (3,canceled,,,default,alice,"SELECT mark('canceled')",,canceled,0,,ok,,,0,1,,1799076786.286333,7258118400.000000,,1799076786.286734,,,,,,AP001,"job 3 (""canceled"") was canceled",,,)
job (4,skipped,,,default,alice,"SELECT mark('skipped')",,skipped,0,{1},failed,,,0,1,,1799076786.287198,,,1799076786.291859,,,,,,,,,,)
job (5,mended,,,default,alice,"SELECT mark('mended'), 1 / count(*) FROM switch",,failed,0,,ok,,,1,1,,1799076786.287386,,1799076786.291811,1799076786.292282,,,,,,22012,"division by zero",,,)
job (6,revived,,,default,alice,"SELECT mark('revived')",,canceled,0,{5},ok,,,0,1,,1799076786.287565,,,1799076786.292301,,,,,,AP001,"job 6 (""revived"") was canceled because job 5 (""mended"") failed","division by zero",,)
job (8,"retrying late",,,default,alice,"SELECT 1 / 0",,,0,,ok,,,1,2,,1799076786.295699,3354276786.296017,1799076786.295917,,,,,,,22012,"division by zero",,,)
job (9,retrying,,,paused,alice,"\n\tSELECT pg_advisory_xact_lock_shared(1);\n\tSELECT mark('retrying'), 1 / count(*) FROM switch",,,0,,ok,,,1,3,,1799076786.296096,1799076786.309175,1799076786.299088,,,,,,,22012,"division by zero",,,)
job (10,typed,,,paused,alice,"SELECT mark($1::text, $2, ($3 + 1)::text, $4::text, $5::text, $6[2]::text)","[""42"", ""März"", ""2027-01-31"", null, ""calm"", ""{1,2}""]",,3,,ok,,,0,1,01:00:00,1799076786.308881,,,,,,,,,,,,,)
job (11,row,,,paused,alice,"SELECT mark('row', ($1).id::text, ($1).label, ($1).moods[1]::text)","[""(7,\\\\""a,b\\\\"",{calm})""]",,0,,ok,,,0,1,,1799076786.309153,,,,,,,,,,,,,)
job (12,json,,,paused,alice,"SELECT mark('json', ($1 + 1)::text, $2::jsonb ->> 'k')","[1, {""k"": ""v""}]",,0,,ok,,,0,1,,1799076786.309318,,,,,,,,,,,,,)
job (13,temporary,,,paused,alice,"SELECT mark('temporary', $1::text)","[""(1)""]",,0,,ok,,,0,1,,1799076786.310350,,,,,,,,,,,,,)
job (14,settings,,,paused,alice,"SELECT mark('settings', current_setting('work_mem'), current_setting('TimeZone'))",,,0,,ok,,,0,1,,1799076786.310954,,,,,,,,,,,,,)
job (15,due,,,paused,alice,"SELECT mark('due')",,,0,,ok,,,0,1,,1799076786.311382,1799076786.321170,,,,,,,,,,,,)
job (16,delayed,,,default,alice,"SELECT mark('delayed')",,,0,,ok,,,0,1,,1799076786.311555,7258118400.000000,,,,,,,,,,,,)
job (17,blocked,,,default,alice,"SELECT mark('blocked', asyncpool.result_json(asyncpool.dependency('ok')) #>> '{1,item,label}')",,,0,"{1,10}",ok,,,0,1,,1799076786.311710,,,,,,,,,,,,,)
job (18,handler,,,default,alice,"SELECT mark('handler')",,,0,"{2,10}",failed,,,0,1,,1799076786.311884,,,,,,,,,,,,,)
job (19,survivor,,,default,alice,"SELECT mark('survivor')",,,0,"{7,10}",always,,,0,1,,1799076786.312038,,,,,,,,,,,,,)
job (20,first,history,2,paused,alice,"SELECT mark('graph', $1)","[""1""]",,0,,ok,,,0,1,,1799076786.312456,,,,,,,,,,,,,)
job (21,second,history,2,paused,alice,"SELECT mark('graph', $1)","[""2""]",,0,{20},ok,,,0,1,,1799076786.312464,,,,,,,,,,,,,)
job (22,line,,,paused,bob,"SELECT mark('line', $1::text)","[""1""]",,1,,ok,,line,0,1,,1799076786.312714,,,,,,,,,,,,,)
job (23,line,,,paused,bob,"SELECT mark('line', $1::text)","[""2""]",,2,,ok,,line,0,1,,1799076786.313124,,,,,,,,,,,,,)
job (24,line,,,paused,bob,"SELECT mark('line', $1::text)","[""3""]",,3,,ok,,line,0,1,,1799076786.313130,,,,,,,,,,,,,)
job (25,single,,,paused,bob,"SELECT mark('single')",,,0,,ok,once,,0,1,,1799076786.313302,,,,,,,,,,,,,)
job (28,rare,rare,1,default,alice,"SELECT mark('rare', $1::text, $2, current_setting('work_mem'))","[""calm"", ""a \\\\""b\\\\""""]",ok,2,,ok,,,1,2,01:00:00,1799076786.314834,,1799076786.314977,1799076786.315340,,,,SELECT,1,,,,,)
result [{"n": 1, "item": {"id": 1, "label": "a \\"b\\"", "moods": ["calm"]}, "mood": "calm", "pair": [1, 0], "word": "März", "nothing": null}, {"n": 2, "item": {"id": 2, "label": "a \\"b\\"", "moods": ["calm"]}, "mood": "calm", "pair": [2, 0], "word": "März", "nothing": null}]
task (history,1,alice,2,0,1,1)
task (history,2,alice,2,2,0,0)
task (rare,1,alice,1,0,1,0)
pool (default,running,2,5,1000000,00:00:05,00:00:00.1,00:00:00.2,0)
pool (paused,stopped,1,2,77,00:00:07,00:00:00.05,00:00:01,500.5)
entry (inactive,bob,"30 3 * * sat",Europe/Berlin,"SELECT mark('inactive', ($1 + 1)::text)",f,,,,)
entry (rare,alice,"100 years",UTC,"SELECT mark('rare', $1::text, $2, current_setting('work_mem'))",t,4954750386.314382,28,ok,1799076786.315340)
\.


--
-- Data for Name: switch; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.switch (closed) FROM stdin;
\.


--
-- Data for Name: tick; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tick (job, word) FROM stdin;
\.


--
-- Name: id_limit; Type: SEQUENCE SET; Schema: asyncpool; Owner: -
--

SELECT pg_catalog.setval('asyncpool.id_limit', 4097, true);


--
-- Name: SCHEMA asyncpool; Type: ACL; Schema: -; Owner: -
--

GRANT USAGE ON SCHEMA asyncpool TO alice;
GRANT USAGE ON SCHEMA asyncpool TO bob;


--
-- Name: FUNCTION adopt(); Type: ACL; Schema: asyncpool; Owner: -
--

GRANT ALL ON FUNCTION asyncpool.adopt() TO alice;


--
-- Name: FUNCTION alter_pool(name text, min_workers integer, max_workers integer, queue_capacity integer, idle_timeout interval, sample_interval interval, cooldown interval, rate_limit double precision); Type: ACL; Schema: asyncpool; Owner: -
--

GRANT ALL ON FUNCTION asyncpool.alter_pool(name text, min_workers integer, max_workers integer, queue_capacity integer, idle_timeout interval, sample_interval interval, cooldown interval, rate_limit double precision) TO alice;


--
-- Name: FUNCTION create_pool(name text, min_workers integer, max_workers integer, queue_capacity integer, idle_timeout interval, sample_interval interval, cooldown interval, rate_limit double precision, if_not_exists boolean); Type: ACL; Schema: asyncpool; Owner: -
--

GRANT ALL ON FUNCTION asyncpool.create_pool(name text, min_workers integer, max_workers integer, queue_capacity integer, idle_timeout interval, sample_interval interval, cooldown interval, rate_limit double precision, if_not_exists boolean) TO alice;


--
-- Name: FUNCTION spawn(command text, args anycompatible, args_json jsonb, name text, task text, depends_on bigint[], run_if text, priority integer, pool text, max_wait interval, run_at timestamp with time zone, timeout interval, max_attempts integer, retry_delay interval, settings jsonb, notify text, scoped boolean); Type: ACL; Schema: asyncpool; Owner: -
--

REVOKE ALL ON FUNCTION asyncpool.spawn(command text, args anycompatible, args_json jsonb, name text, task text, depends_on bigint[], run_if text, priority integer, pool text, max_wait interval, run_at timestamp with time zone, timeout interval, max_attempts integer, retry_delay interval, settings jsonb, notify text, scoped boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION asyncpool.spawn(command text, args anycompatible, args_json jsonb, name text, task text, depends_on bigint[], run_if text, priority integer, pool text, max_wait interval, run_at timestamp with time zone, timeout interval, max_attempts integer, retry_delay interval, settings jsonb, notify text, scoped boolean) TO bob;


--
-- Name: FUNCTION start(pool text); Type: ACL; Schema: asyncpool; Owner: -
--

GRANT ALL ON FUNCTION asyncpool.start(pool text) TO alice;


--
-- Name: FUNCTION stop(pool text, wait boolean); Type: ACL; Schema: asyncpool; Owner: -
--

GRANT ALL ON FUNCTION asyncpool.stop(pool text, wait boolean) TO alice;


--
-- Name: FUNCTION try_schedule(command text, args anycompatible, args_json jsonb, name text, task text, depends_on bigint[], run_if text, priority integer, pool text, max_wait interval, run_at timestamp with time zone, timeout interval, max_attempts integer, retry_delay interval, settings jsonb, notify text, dedupe_key text, serial_key text); Type: ACL; Schema: asyncpool; Owner: -
--

REVOKE ALL ON FUNCTION asyncpool.try_schedule(command text, args anycompatible, args_json jsonb, name text, task text, depends_on bigint[], run_if text, priority integer, pool text, max_wait interval, run_at timestamp with time zone, timeout interval, max_attempts integer, retry_delay interval, settings jsonb, notify text, dedupe_key text, serial_key text) FROM PUBLIC;


--
-- Name: TABLE stat_pools; Type: ACL; Schema: asyncpool; Owner: -
--

REVOKE SELECT ON TABLE asyncpool.stat_pools FROM PUBLIC;


--
-- Name: COLUMN stat_pools.pool; Type: ACL; Schema: asyncpool; Owner: -
--

GRANT SELECT(pool) ON TABLE asyncpool.stat_pools TO alice;


--
-- Name: COLUMN stat_pools.state; Type: ACL; Schema: asyncpool; Owner: -
--

GRANT SELECT(state) ON TABLE asyncpool.stat_pools TO alice;


--
-- Name: TABLE stat_workers; Type: ACL; Schema: asyncpool; Owner: -
--

REVOKE SELECT ON TABLE asyncpool.stat_workers FROM PUBLIC;
GRANT SELECT ON TABLE asyncpool.stat_workers TO bob;


--
-- Name: TABLE ledger; Type: ACL; Schema: public; Owner: -
--

GRANT ALL ON TABLE public.ledger TO PUBLIC;


--
-- Name: TABLE switch; Type: ACL; Schema: public; Owner: -
--

GRANT ALL ON TABLE public.switch TO PUBLIC;


--
-- Name: TABLE tick; Type: ACL; Schema: public; Owner: -
--

GRANT ALL ON TABLE public.tick TO PUBLIC;


--
-- PostgreSQL database dump complete
--


