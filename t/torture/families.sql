-- The torture test's parents and children.  They have the task "family", and
-- rules of their own in checks.sql.

-- A family's jobs.  Each row commits with the job that it describes.
CREATE TABLE kin (
	job			bigint PRIMARY KEY,
	root		bigint NOT NULL,
	parent		bigint,			-- the nearest ancestor that waits
	owner		name NOT NULL DEFAULT current_user,
	is_sequel	boolean NOT NULL DEFAULT false
);
CREATE INDEX ON kin (root);

-- A run of one of them.  A sequel notes how many of the others had not run.
CREATE TABLE deed (job bigint NOT NULL DEFAULT asyncpool.current_job(), missing integer);
CREATE INDEX ON deed (job);

CREATE FUNCTION schedule_kin(depth integer, waits boolean) RETURNS bigint
RETURN asyncpool.schedule('CALL raise_children($1, $2)', ROW(depth, waits),
	task => 'family', wait_for_children => waits, max_attempts => 2, retry_delay => '5ms',
	total_timeout => CASE below(15) WHEN 0 THEN (1 + below(500)) * interval '1ms' END);

CREATE PROCEDURE raise_children(depth integer, waits boolean) LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO deed DEFAULT VALUES;
	INSERT INTO kin (job, root, parent)
	SELECT schedule_kin(depth - 1, below(3) = 0), root, CASE WHEN waits THEN job ELSE parent END
	FROM kin, generate_series(1, least(depth, 1) * (1 + below(3)))
	WHERE job = asyncpool.current_job();

	IF below(10) = 0 THEN
		PERFORM pg_sleep(0.02 * random());
	ELSIF below(6) = 0 THEN
		RAISE 'bad luck' USING ERRCODE = 'TT001';
	END IF;
END $$;

CREATE PROCEDURE follow_family(id bigint) LANGUAGE sql AS $$
	INSERT INTO deed (missing)
	SELECT count(*) FROM kin k
	WHERE root = id AND NOT is_sequel AND NOT EXISTS (SELECT FROM deed d WHERE d.job = k.job);
$$;

-- Found a family, with a sequel that depends on it, or interfere with one.
CREATE PROCEDURE act_on_family() LANGUAGE plpgsql AS $$
DECLARE
	dice	CONSTANT integer := below(10);
	id		bigint;
BEGIN
	IF dice < 6 THEN
		id := schedule_kin(3, true);
		INSERT INTO kin (job, root, is_sequel) VALUES (id, id, false),
			(asyncpool.schedule('CALL follow_family($1)', id, task => 'family',
				depends_on => ARRAY[id], max_attempts => 10, retry_delay => '5ms'), id, true);
		RETURN;
	END IF;

	SELECT CASE below(2) WHEN 0 THEN root ELSE job END INTO id
	FROM (SELECT * FROM kin WHERE owner = current_user ORDER BY job DESC LIMIT 50) k
	ORDER BY random() LIMIT 1;
	IF id IS NULL THEN
		RETURN;
	ELSIF dice = 6 THEN
		PERFORM asyncpool.cancel(id);
	ELSE
		PERFORM asyncpool.retry(id);
	END IF;
END $$;
