-- The usual home-made queue: durable and exactly once, since a job is deleted
-- in the transaction that runs it.

CREATE TABLE queue (id bigserial PRIMARY KEY, command text NOT NULL, n bigint);

CREATE FUNCTION enqueue(command text, n bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	job bigint;
BEGIN
	INSERT INTO queue (command, n) VALUES (command, n) RETURNING id INTO job;
	RETURN job;
END
$$;

CREATE PROCEDURE consume(poll boolean) LANGUAGE plpgsql AS $$
DECLARE
	job record;
BEGIN
	-- A plan made while the queue was empty must not read all of it later.
	SET enable_seqscan = off;
	LOOP
		DELETE FROM queue
		WHERE id = (SELECT id FROM queue ORDER BY id FOR UPDATE SKIP LOCKED LIMIT 1)
		RETURNING command, n INTO job;
		IF FOUND THEN
			EXECUTE job.command USING job.n;
		ELSIF poll THEN
			PERFORM pg_sleep(0.001);
		ELSE
			EXIT;
		END IF;
		COMMIT;
	END LOOP;
END
$$;
