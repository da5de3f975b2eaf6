-- What the torture test's clients and jobs do, and the record that they keep of
-- it.  Each row commits or vanishes together with the deed that it describes.

CREATE ROLE alice LOGIN;
CREATE ROLE bob LOGIN;
CREATE SCHEMA torture;
GRANT USAGE ON SCHEMA torture, asyncpool TO PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA torture GRANT ALL ON TABLES TO PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA torture GRANT ALL ON SEQUENCES TO PUBLIC;
ALTER DATABASE postgres SET search_path = torture;
SET search_path = torture;

-- Plans that are made while the tables are small must suit them when they are not.
ALTER ROLE alice SET enable_seqscan = off;
ALTER ROLE bob SET enable_seqscan = off;
ALTER DATABASE postgres SET jit = off;

-- Small queues, so that clients often wait for room.
SELECT asyncpool.alter_pool('default', queue_capacity => 3000);
SELECT asyncpool.create_pool('side', queue_capacity => 1000);

-- A scheduled job.  A step is one call by one client; steps are numbered.
CREATE TABLE plan (
	job			bigint PRIMARY KEY,
	step		integer NOT NULL,
	client		integer NOT NULL,
	position	integer NOT NULL,
	owner		name NOT NULL DEFAULT current_user,
	kind		text NOT NULL,
	run_if		text NOT NULL DEFAULT 'ok',
	parents		bigint[] NOT NULL DEFAULT '{}',
	serial_key	text
);

-- A call with a dedupe_key, whether it made a job or found one.
CREATE TABLE request (job bigint NOT NULL);
CREATE INDEX ON request (job);

-- A call with an idempotency_key, and the job that it was given.
CREATE TABLE keyed (owner name NOT NULL DEFAULT current_user, key text NOT NULL, job bigint NOT NULL);

-- A cancel, remove or retry.  The intention is committed first, because
-- interrupting a running job cannot be rolled back.
CREATE SEQUENCE clock;
CREATE TABLE command (
	began		bigint PRIMARY KEY DEFAULT nextval('clock'),
	ended		bigint,
	verb		text NOT NULL,
	job			bigint NOT NULL,
	result		integer
);
CREATE INDEX ON command (job);

-- A run of a job, with what it could see.  Nothing here prevents a second one.
CREATE TABLE effect (
	job				bigint NOT NULL DEFAULT asyncpool.current_job(),
	step			integer NOT NULL,
	who				name NOT NULL DEFAULT current_user,
	stamp			bigint NOT NULL DEFAULT extract(epoch FROM clock_timestamp()) * 1000000,
	parents_seen	bigint[],
	requests_seen	integer,
	serial_key		text,
	turn			integer
);
CREATE INDEX ON effect (job);
CREATE INDEX ON effect (serial_key, turn) WHERE serial_key IS NOT NULL;

-- A run of a spawned job, or of the first half of a job that commits midway.
CREATE TABLE at_most_once (job bigint NOT NULL DEFAULT asyncpool.current_job());

-- What the clients were told, filled in by the test at the end: that a step had
-- committed so many jobs, and that the run with this stamp was over.
CREATE TABLE acknowledged (step integer, jobs integer);
CREATE TABLE awaited (job bigint, stamp bigint);

--
-- Jobs
--

CREATE PROCEDURE work(step integer) LANGUAGE plpgsql AS $$
DECLARE
	me			plan;
	parents		bigint[];
	requests	integer;
	last_turn	integer;
BEGIN
	SELECT * INTO me FROM plan WHERE job = asyncpool.current_job();

	IF me.parents <> '{}' THEN
		parents := ARRAY(SELECT job FROM effect WHERE job = ANY (me.parents));
	END IF;
	IF me.serial_key IS NOT NULL THEN
		SELECT coalesce(max(turn), 0) INTO last_turn FROM effect WHERE serial_key = me.serial_key;
	END IF;
	IF me.kind = 'deduped' THEN
		SELECT count(*) INTO requests FROM request WHERE job = me.job;
	ELSIF me.kind = 'halves' THEN
		INSERT INTO at_most_once DEFAULT VALUES;
		COMMIT;
	END IF;

	INSERT INTO effect (step, parents_seen, requests_seen, serial_key, turn)
	VALUES (step, parents, requests, me.serial_key, last_turn + 1);

	IF me.kind IN ('slow', 'halves') THEN
		PERFORM pg_sleep(0.02 * random());
	ELSIF me.kind = 'flaky' AND random() < 0.6 THEN
		RAISE 'bad luck' USING ERRCODE = 'TT001';
	END IF;
END $$;

--
-- Clients
--

CREATE FUNCTION below(bound integer) RETURNS integer RETURN floor(random() * bound);

-- Some of the caller's latest jobs, many of which have yet to run.
CREATE FUNCTION some_jobs(wanted integer, troubled boolean DEFAULT false) RETURNS bigint[]
RETURN ARRAY(
	SELECT job
	FROM (SELECT job, kind, owner FROM plan ORDER BY job DESC LIMIT 3000) p
	WHERE owner = current_user
		AND (NOT troubled OR kind IN ('flaky', 'halves') OR job IN (
			SELECT job FROM command ORDER BY began DESC LIMIT 100))
		AND job NOT IN (
			SELECT job FROM command WHERE verb = 'remove' ORDER BY began DESC LIMIT 1000)
	ORDER BY random() LIMIT wanted);

CREATE TYPE node AS (
	position	integer,
	kind		text,
	inner_parents integer[],
	outer_parents bigint[],
	run_if		text,
	priority	integer,
	pool		text,
	serial_key	text,
	run_at		timestamptz,
	max_attempts integer
);

CREATE FUNCTION random_graph(size integer) RETURNS node[] LANGUAGE plpgsql AS $$
DECLARE
	earlier		CONSTANT bigint[] := some_jobs(5);
	graph		node[];
	n			node;
	dice		integer;
BEGIN
	FOR i IN 1 .. size LOOP
		dice := below(1000);
		n.position := i;
		n.kind := CASE WHEN dice < 8 THEN 'slow' WHEN dice < 10 THEN 'halves'
			WHEN dice < 25 THEN 'flaky' ELSE 'plain' END;
		n.max_attempts := CASE n.kind WHEN 'halves' THEN 1 WHEN 'flaky' THEN 2 ELSE 10 END;
		n.inner_parents := ARRAY(
			SELECT DISTINCT 1 + below(i - 1) FROM generate_series(1, below(3)) WHERE i > 1);
		n.outer_parents := earlier[1 : CASE below(50) WHEN 0 THEN 1 + below(2) ELSE 0 END];
		n.run_if := CASE WHEN n.inner_parents = '{}' OR below(10) > 0 THEN 'ok'
			WHEN below(5) > 0 THEN 'always' ELSE 'failed' END;
		n.priority := CASE below(10) WHEN 0 THEN below(5) END;
		n.pool := CASE below(5) WHEN 0 THEN 'side' END;
		n.serial_key := CASE below(30) WHEN 0 THEN current_user || below(10) END;
		n.run_at := CASE below(100) WHEN 0 THEN clock_timestamp() + random() * interval '50ms' END;
		graph := graph || n;
	END LOOP;
	RETURN graph;
END $$;

CREATE FUNCTION pick(ids bigint[], positions integer[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
	picked	bigint[] := '{}';
	i		integer;
BEGIN
	FOREACH i IN ARRAY positions LOOP
		picked := picked || ids[i];
	END LOOP;
	RETURN picked;
END $$;

CREATE FUNCTION schedule_singly(step integer, graph node[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
	ids		bigint[] := '{}';
	n		node;
BEGIN
	FOREACH n IN ARRAY graph LOOP
		ids := ids || asyncpool.schedule('CALL work($1)', step,
			depends_on => pick(ids, n.inner_parents) || n.outer_parents, run_if => n.run_if,
			priority => n.priority, pool => n.pool, serial_key => n.serial_key,
			run_at => n.run_at, max_attempts => n.max_attempts, retry_delay => '5ms');
	END LOOP;
	RETURN ids;
END $$;

CREATE FUNCTION schedule_whole(step integer, graph node[]) RETURNS bigint[]
RETURN ARRAY(
	SELECT id FROM asyncpool.schedule_graph(task => 'graph', jobs => (
		SELECT jsonb_agg(jsonb_build_object(
			'name', position::text, 'command', 'CALL work($1)', 'args', ARRAY[step],
			'depends_on', to_jsonb(inner_parents::text[]) || to_jsonb(outer_parents),
			'run_if', run_if, 'priority', priority, 'pool', pool, 'serial_key', serial_key,
			'run_at', run_at, 'max_attempts', max_attempts, 'retry_delay', '5ms'))
		FROM unnest(graph)))
	ORDER BY name::integer);

-- Returns the number of jobs.
CREATE FUNCTION submit(step integer, client integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
	graph	CONSTANT node[] := random_graph(1 + below(300));
	ids		CONSTANT bigint[] := CASE below(3)
		WHEN 0 THEN schedule_whole(step, graph) ELSE schedule_singly(step, graph) END;
BEGIN
	INSERT INTO plan (job, step, client, position, kind, run_if, parents, serial_key)
	SELECT ids[position], step, client, position, kind, run_if,
		pick(ids, inner_parents) || outer_parents, serial_key
	FROM unnest(graph);
	RETURN cardinality(ids);
END $$;

CREATE PROCEDURE request_some(step integer, client integer) LANGUAGE plpgsql AS $$
DECLARE
	id		bigint;
BEGIN
	FOR i IN 1 .. 5 LOOP
		id := asyncpool.schedule('CALL work($1)', step, dedupe_key => below(4)::text,
			max_attempts => 10, retry_delay => '5ms');
		INSERT INTO plan (job, step, client, position, kind)
		VALUES (id, step, client, i, 'deduped') ON CONFLICT DO NOTHING;
		PERFORM pg_sleep(0.001);
		INSERT INTO request VALUES (id);
	END LOOP;
END $$;

-- Replace a waiting job.  The plan says which step it must then run for.
CREATE PROCEDURE replace_one(step integer, client integer) LANGUAGE plpgsql AS $$
DECLARE
	id	CONSTANT bigint := asyncpool.schedule('CALL work($1)', step,
		dedupe_key => 'replaced', on_duplicate => 'replace', priority => below(3),
		run_at => clock_timestamp() + random() * interval '50ms',
		max_attempts => 10, retry_delay => '5ms');
BEGIN
	INSERT INTO plan (job, step, client, position, kind) VALUES (id, step, client, 1, 'deduped')
	ON CONFLICT (job) DO UPDATE SET step = excluded.step;
	PERFORM pg_sleep(0.001);
	INSERT INTO request VALUES (id);
END $$;

-- Submit a job under a key that neighboring steps use too.
CREATE PROCEDURE submit_once(step integer, client integer) LANGUAGE plpgsql AS $$
DECLARE
	key	CONSTANT text := step / 20;
	id	CONSTANT bigint := asyncpool.schedule('CALL work($1)', step, idempotency_key => key,
		max_attempts => 10, retry_delay => '5ms');
BEGIN
	INSERT INTO plan (job, step, client, position, kind)
	VALUES (id, step, client, 1, 'plain') ON CONFLICT DO NOTHING;
	INSERT INTO keyed (key, job) VALUES (key, id);
	PERFORM pg_sleep(0.001);
END $$;

-- Move some jobs, and give one that belongs to no graph another argument.
CREATE PROCEDURE alter_some(new_step integer) LANGUAGE plpgsql AS $$
DECLARE
	id	CONSTANT bigint := (
		SELECT max(job) FROM (SELECT * FROM plan ORDER BY job DESC LIMIT 3000) p
		WHERE kind = 'deduped' AND owner = current_user);
BEGIN
	PERFORM asyncpool.alter_job(some_jobs(20), priority => below(7) - 2,
		pool => (ARRAY['default', 'side'])[below(3)],
		run_at => CASE below(3) WHEN 0 THEN clock_timestamp() + interval '20ms' END);
	IF id IS NULL THEN
		RETURN;
	ELSIF asyncpool.alter_job(id, args_json => jsonb_build_array(new_step)) > 0 THEN
		UPDATE plan SET step = new_step WHERE job = id;
	END IF;
END $$;

-- Cancel, remove or retry a few jobs, running ones among them, and sometimes
-- roll that back.
CREATE PROCEDURE control(verb text) LANGUAGE plpgsql AS $$
DECLARE
	targets	CONSTANT bigint[] := some_jobs(1 + below(5), troubled => verb = 'retry') || ARRAY(
		SELECT job FROM asyncpool.stat_workers JOIN plan ON job = job_id
		WHERE owner = current_user LIMIT 1);
	numbers	bigint[];
	c		command;
BEGIN
	WITH intention AS (
		INSERT INTO command (verb, job) SELECT DISTINCT verb, unnest(targets) RETURNING began)
	SELECT array_agg(began) INTO numbers FROM intention;
	COMMIT;

	FOR c IN SELECT * FROM command WHERE began = ANY (numbers) LOOP
		EXECUTE format('SELECT asyncpool.%I($1)', verb) INTO c.result USING c.job;
		UPDATE command SET result = c.result WHERE began = c.began;
	END LOOP;
	UPDATE command SET ended = nextval('clock') WHERE began = ANY (numbers);
	IF below(5) = 0 THEN
		ROLLBACK;
	END IF;
END $$;

\ir families.sql
\ir outside.sql
\ir tenants.sql

-- One step of a client.  The report, which reaches the test only after the
-- commit, is "TABLE ROWS" for one of the tables that the test fills in.
CREATE PROCEDURE act(step integer, client integer, seed float8, INOUT report text DEFAULT '')
LANGUAGE plpgsql AS $$
DECLARE
	dice	integer;
	ids		bigint[];
BEGIN
	PERFORM setseed(seed);
	IF below(6) = 0 THEN
		CALL act_on_family();
		IF below(10) = 0 THEN
			ROLLBACK;
		END IF;
		RETURN;
	ELSIF below(5) = 0 THEN
		CALL act_outside();
		IF below(10) = 0 THEN
			ROLLBACK;
		END IF;
		RETURN;
	ELSIF below(25) = 0 THEN
		CALL act_for_tenant();
		RETURN;
	END IF;
	dice := below(100);

	IF dice < 10 THEN
		CASE below(3)
			WHEN 0 THEN CALL replace_one(step, client);
			WHEN 1 THEN CALL submit_once(step, client);
			ELSE CALL alter_some(step);
		END CASE;
		IF below(5) = 0 THEN
			ROLLBACK;
		END IF;
	ELSIF dice < 45 THEN
		report := format('acknowledged (%s, %s)', step, submit(step, client));
	ELSIF dice < 50 THEN
		PERFORM submit(step, client);
		ROLLBACK;
	ELSIF dice < 55 THEN
		report := format('acknowledged (%s, %s)', step, submit(step, client));
		BEGIN
			PERFORM submit(step, client);
			RAISE SQLSTATE 'TT002';
		EXCEPTION WHEN SQLSTATE 'TT002' THEN
			NULL;
		END;
	ELSIF dice < 63 THEN
		CALL request_some(step, client);
	ELSIF dice < 71 THEN
		CALL control('cancel');
	ELSIF dice < 76 THEN
		CALL control('remove');
	ELSIF dice < 84 THEN
		CALL control('retry');
	ELSIF dice < 89 THEN
		PERFORM asyncpool.prioritize(some_jobs(20), below(10));
	ELSIF dice < 93 THEN
		PERFORM asyncpool.spawn('INSERT INTO at_most_once DEFAULT VALUES',
			task => 'spawned', depends_on => some_jobs(1), scoped => below(2) = 0)
		FROM generate_series(1, 5);
	ELSE
		ids := some_jobs(20);
		PERFORM asyncpool.wait(ids, raise_error => false);
		SELECT 'awaited ' || string_agg(format('(%s, %s)', job, stamp), ', ') INTO report
		FROM effect WHERE job = ANY (ids);
	END IF;
END $$;
