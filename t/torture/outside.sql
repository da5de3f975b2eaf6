-- The torture test's handler jobs and signals.  They have the task "outside", and
-- rules of their own in checks.sql.  The clients are the workers.

-- Such a job, committed with it.  It is a signal's if it has a name.
CREATE TABLE errand (
	job		bigint PRIMARY KEY,
	after	bigint,
	signal	text,
	owner	name NOT NULL DEFAULT current_user
);

-- A write of a transaction that completed a job, or whose signal was accepted.
-- Nothing here prevents a second one.
CREATE TABLE receipt (job bigint NOT NULL, too_early boolean NOT NULL DEFAULT false);
CREATE INDEX ON receipt (job);

CREATE PROCEDURE send_errands() LANGUAGE plpgsql AS $$
DECLARE
	previous	bigint;
	id			bigint;
	signal		text;
BEGIN
	FOR i IN 1 .. 1 + below(20) LOOP
		previous := CASE below(2) WHEN 0 THEN id END;
		signal := CASE below(4) WHEN 0 THEN gen_random_uuid() END;
		IF signal IS NULL THEN
			id := asyncpool.enqueue('errand', to_jsonb(previous), task => 'outside',
				depends_on => array_remove(ARRAY[previous], NULL), max_attempts => 3, retry_delay => '1ms');
		ELSE
			id := asyncpool.expect(signal, task => 'outside',
				depends_on => array_remove(ARRAY[previous], NULL),
				total_timeout => CASE below(3) WHEN 0 THEN (1 + below(500)) * interval '1ms' END);
		END IF;
		INSERT INTO errand VALUES (id, previous, signal);
	END LOOP;
END $$;

-- A worker's turn.  A careless one may stall past its lease, fail, give a job
-- back, forget it, or roll back.
CREATE PROCEDURE run_errands(careless boolean) LANGUAGE plpgsql AS $$
DECLARE
	lease	CONSTANT interval := CASE WHEN careless THEN '30ms' ELSE '1min' END;
	claims	jsonb[];
	c		jsonb;
	token	bigint;
	dice	integer;
BEGIN
	claims := ARRAY(SELECT to_jsonb(j) FROM asyncpool.claim('{errand}', 10, lease) j);
	COMMIT;
	FOREACH c IN ARRAY claims LOOP
		token := c ->> 'token';
		dice := CASE WHEN careless THEN below(30) ELSE -1 END;
		PERFORM pg_sleep(0.03) WHERE dice = 0;
		PERFORM asyncpool.renew(token, lease) WHERE dice = 1;
		BEGIN
			IF dice = 2 THEN
				PERFORM asyncpool.fail(token, 'bad luck');
			ELSIF dice = 3 THEN
				PERFORM asyncpool.release(token);
			ELSIF dice <> 4 THEN
				INSERT INTO receipt VALUES ((c ->> 'id')::bigint, c ->> 'payload' IS NOT NULL
					AND NOT EXISTS (SELECT FROM receipt WHERE job = (c ->> 'payload')::bigint));
				PERFORM asyncpool.complete(token);
			END IF;
		EXCEPTION WHEN SQLSTATE 'AP005' THEN
			NULL;
		END;
		IF dice = 5 THEN
			ROLLBACK;
		ELSE
			COMMIT;
		END IF;
	END LOOP;
END $$;

-- Signal some of the caller's latest jobs, whether or not that has been done.
CREATE PROCEDURE send_signals(latest integer) LANGUAGE plpgsql AS $$
DECLARE
	e	errand;
BEGIN
	FOR e IN SELECT * FROM errand WHERE signal IS NOT NULL AND owner = current_user
		ORDER BY job DESC LIMIT latest
	LOOP
		BEGIN
			INSERT INTO receipt SELECT e.job WHERE asyncpool.signal(e.signal, to_jsonb(e.job));
		EXCEPTION WHEN undefined_object THEN
			NULL;
		END;
	END LOOP;
END $$;

CREATE PROCEDURE act_outside() LANGUAGE plpgsql AS $$
DECLARE
	dice	CONSTANT integer := below(10);
BEGIN
	IF dice < 3 THEN
		CALL send_errands();
	ELSIF dice < 7 THEN
		CALL run_errands(true);
	ELSIF dice < 9 THEN
		CALL send_signals(5);
	ELSE
		PERFORM asyncpool.cancel(ARRAY(
			SELECT job FROM errand WHERE owner = current_user ORDER BY job DESC OFFSET below(20) LIMIT 1));
	END IF;
END $$;

-- Before an audit: do the caller's share of what is left, and say how much remains.
CREATE PROCEDURE finish_errands(INOUT remaining bigint DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
	CALL send_signals(NULL);
	COMMIT;
	FOR i IN 1 .. 20 LOOP
		CALL run_errands(false);
	END LOOP;
	SELECT count(*) INTO remaining FROM asyncpool.jobs
	WHERE task = 'outside' AND owner = current_user AND finished_at IS NULL;
END $$;
