\echo Use "ALTER EXTENSION asyncpool UPDATE TO '1.1'" to load this file. \quit

-- A new installation runs asyncpool--1.0.sql and then this script, so it is the
-- same as an updated one.
--
-- A dump made by any release must restore into this one.  It names columns in
-- its COPY commands and routines in its GRANTs, so neither may go or change
-- its signature.

-- The schema may have changed hands since it was installed, so nothing is
-- looked up in it by accident.
SET LOCAL search_path = pg_catalog, pg_temp;

--
-- Preconditions
--

DO $$
BEGIN
	CREATE FUNCTION asyncpool._check_build() RETURNS void
		AS 'MODULE_PATHNAME', 'asyncpool_check_build' LANGUAGE C;
EXCEPTION WHEN undefined_function THEN
	RAISE object_not_in_prerequisite_state USING
		MESSAGE = 'another build of asyncpool is in use in this server',
		HINT = 'Restart the server to finish installing the new build.';
END
$$;
SELECT asyncpool._check_build();
DROP FUNCTION asyncpool._check_build();

-- Transactions lock the tables in any order.  So never wait with one of them in
-- hand for as long as it takes another session to be failed for a deadlock.
DO $$
DECLARE
	users_timeout CONSTANT interval := current_setting('lock_timeout');
	short_wait CONSTANT interval := current_setting('deadlock_timeout')::interval / 10;
	began CONSTANT timestamptz := clock_timestamp();
	users_setting CONSTANT text := current_setting('lock_timeout');
BEGIN
	PERFORM set_config('lock_timeout',
		greatest(extract(epoch FROM short_wait) * 1000, 1)::bigint::text, true);
	LOOP
		BEGIN
			LOCK asyncpool.cron_entry, asyncpool.pool, asyncpool.job, asyncpool.job_state;
			EXIT;
		EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
			IF users_timeout > '0' AND clock_timestamp() - began > users_timeout THEN
				RAISE;
			END IF;
		END;
		PERFORM pg_sleep_for(short_wait);
	END LOOP;
	PERFORM set_config('lock_timeout', users_setting, true);
END
$$;

--
-- Types whose input cannot fail; see src/schema/stored_types.c
--

CREATE FUNCTION asyncpool._role_ref_recv(internal) RETURNS asyncpool.role_ref
	AS 'MODULE_PATHNAME', 'asyncpool_role_ref_recv' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._role_ref_recv(internal) IS 'internal: binary input of role_ref';

CREATE FUNCTION asyncpool._role_ref_send(asyncpool.role_ref) RETURNS bytea
	AS 'MODULE_PATHNAME', 'asyncpool_role_ref_send' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._role_ref_send(asyncpool.role_ref) IS 'internal: binary output of role_ref';

ALTER TYPE asyncpool.role_ref
	SET (RECEIVE = asyncpool._role_ref_recv, SEND = asyncpool._role_ref_send);

CREATE TYPE asyncpool.type_ref;

CREATE FUNCTION asyncpool._type_ref_in(cstring) RETURNS asyncpool.type_ref
	AS 'MODULE_PATHNAME', 'asyncpool_type_ref_in' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._type_ref_in(cstring) IS 'internal: input of type_ref';

CREATE FUNCTION asyncpool._type_ref_out(asyncpool.type_ref) RETURNS cstring
	AS 'MODULE_PATHNAME', 'asyncpool_type_ref_out' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._type_ref_out(asyncpool.type_ref) IS 'internal: output of type_ref';

CREATE FUNCTION asyncpool._type_ref_recv(internal) RETURNS asyncpool.type_ref
	AS 'MODULE_PATHNAME', 'asyncpool_type_ref_recv' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._type_ref_recv(internal) IS 'internal: binary input of type_ref';

CREATE FUNCTION asyncpool._type_ref_send(asyncpool.type_ref) RETURNS bytea
	AS 'MODULE_PATHNAME', 'asyncpool_type_ref_send' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._type_ref_send(asyncpool.type_ref) IS 'internal: binary output of type_ref';

CREATE TYPE asyncpool.type_ref (
	INPUT = asyncpool._type_ref_in, OUTPUT = asyncpool._type_ref_out,
	RECEIVE = asyncpool._type_ref_recv, SEND = asyncpool._type_ref_send, LIKE = oid);
COMMENT ON TYPE asyncpool.type_ref IS
	'a type, dumped by name only, which a restore takes for none if it is missing';

CREATE CAST (regtype AS asyncpool.type_ref) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON CAST (regtype AS asyncpool.type_ref) IS 'keeps the OID';

CREATE TYPE asyncpool.job_template;

CREATE FUNCTION asyncpool._job_template_in(cstring) RETURNS asyncpool.job_template
	AS 'MODULE_PATHNAME', 'asyncpool_job_template_in' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._job_template_in(cstring) IS 'internal: input of job_template';

CREATE FUNCTION asyncpool._job_template_out(asyncpool.job_template) RETURNS cstring
	AS 'MODULE_PATHNAME', 'asyncpool_job_template_out' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._job_template_out(asyncpool.job_template) IS 'internal: output of job_template';

CREATE FUNCTION asyncpool._job_template_recv(internal) RETURNS asyncpool.job_template
	AS 'MODULE_PATHNAME', 'asyncpool_job_template_recv' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._job_template_recv(internal) IS 'internal: binary input of job_template';

CREATE FUNCTION asyncpool._job_template_send(asyncpool.job_template) RETURNS bytea
	AS 'MODULE_PATHNAME', 'asyncpool_job_template_send' LANGUAGE C STRICT STABLE;
COMMENT ON FUNCTION asyncpool._job_template_send(asyncpool.job_template) IS 'internal: binary output of job_template';

CREATE TYPE asyncpool.job_template (
	INPUT = asyncpool._job_template_in, OUTPUT = asyncpool._job_template_out,
	RECEIVE = asyncpool._job_template_recv, SEND = asyncpool._job_template_send,
	ALIGNMENT = double, STORAGE = extended);
COMMENT ON TYPE asyncpool.job_template IS
	'the job that a cron entry submits; reads the shorter rows of earlier versions too';

--
-- The journal.  C code finds columns by name; see src/journal/layout.c.
--

-- 1.0 could store text that is not valid in the database's encoding, which no
-- dump can restore.  It is mended here.
CREATE FUNCTION asyncpool._mend(anyelement) RETURNS anyelement
	AS 'MODULE_PATHNAME', 'asyncpool_mend_encoding' LANGUAGE C STRICT IMMUTABLE;

-- 1.0 stored rows without the names of their fields.  Whether a type still has
-- those fields is judged from the age of the tuple, which a rewrite resets.
CREATE FUNCTION asyncpool._guess_shapes(regtype[], xid, cid) RETURNS jsonb
	AS 'MODULE_PATHNAME', 'asyncpool_guess_shapes' LANGUAGE C STRICT STABLE;

ALTER TABLE asyncpool.job ADD arg_shapes jsonb;
ALTER TABLE asyncpool.job_state ADD result_shapes jsonb;

-- For the templates' trip through text
SET LOCAL DateStyle = 'ISO';
SET LOCAL array_nulls = on;

ALTER TABLE asyncpool.cron_entry
	ALTER template TYPE asyncpool.job_template
		USING asyncpool._mend(jsonb_populate_record(template, jsonb_build_object(
			'arg_shapes', asyncpool._guess_shapes((template).arg_types, xmin, cmin)))::text
		)::asyncpool.job_template,
	ADD anchor_at timestamptz;

ALTER TABLE asyncpool.job
	ALTER arg_types TYPE asyncpool.type_ref[],
	ALTER arg_shapes TYPE jsonb USING asyncpool._guess_shapes(arg_types, xmin, cmin);

ALTER TABLE asyncpool.job_state
	ALTER result_types TYPE asyncpool.type_ref[],
	ALTER result_shapes TYPE jsonb USING asyncpool._guess_shapes(result_types, xmin, cmin);

DO $$
DECLARE
	target record;
BEGIN
	FOR target IN
		SELECT attrelid::regclass AS name,
			string_agg(format('%1$I = asyncpool._mend(%1$I)', attname), ', ') AS assignments,
			string_agg(format('%1$I <> asyncpool._mend(%1$I)', attname), ' OR ') AS condition
		FROM pg_attribute
		WHERE attrelid = ANY ('{asyncpool.job,asyncpool.job_state}'::regclass[])
			AND atttypid = ANY ('{text,text[],jsonb}'::regtype[]) AND attgenerated = ''
		GROUP BY attrelid
	LOOP
		EXECUTE format('UPDATE %s SET %s WHERE %s',
			target.name, target.assignments, target.condition);
	END LOOP;
END
$$;

DROP FUNCTION asyncpool._mend(anyelement);
DROP FUNCTION asyncpool._guess_shapes(regtype[], xid, cid);

CREATE TABLE asyncpool.marker (
	name			text COLLATE "C" PRIMARY KEY,
	value			bigint NOT NULL
) USING heap;
COMMENT ON TABLE asyncpool.marker IS 'internal: facts about the journal as a whole';

-- A marker takes over from the sequence in dumps; see src/journal/marker.c.
-- pg_dump 15 reads a sequence that is to be dumped even for --schema-only,
-- which takes privileges that a database's owner lacks.
INSERT INTO asyncpool.marker
	SELECT 'id ' || seqstart, last_value
	FROM pg_sequence, asyncpool.id_limit
	WHERE seqrelid = 'asyncpool.origin_seed'::regclass AND last_value > 1;
ALTER EXTENSION asyncpool DROP SEQUENCE asyncpool.id_limit;
ALTER EXTENSION asyncpool ADD SEQUENCE asyncpool.id_limit;

--
-- Room in the journal for pipelines, batches, limits and work done outside the
-- server.  The library does not write these columns and tables.  A null means
-- the default, so a job pays only for what it uses.
--

ALTER TABLE asyncpool.job
	ALTER command DROP NOT NULL,	-- null beside a handler or a signal
	ADD parent bigint,				-- the nearest ancestor that waits for it
	ADD wait_for_children boolean,
	ADD total_timeout interval,
	ADD logical_time timestamptz,
	ADD idempotency_key text,
	ADD retry_on text[],
	ADD meta jsonb,
	ADD group_key text,
	ADD handler text,
	ADD signal text,
	ADD payload jsonb,
	ADD batches jsonb;				-- the table, key and sizes of a backfill

ALTER TABLE asyncpool.job_state
	ADD deadline_at timestamptz;	-- when its total_timeout passes

ALTER TABLE asyncpool.pool
	ADD yield_to_clients boolean,
	ADD run_while text,
	ADD run_while_owner asyncpool.role_ref;

ALTER TABLE asyncpool.cron_entry
	ADD last_status "char",			-- of its latest run, outliving the history
	ADD last_error text;

CREATE TABLE asyncpool.run (
	id				bigint PRIMARY KEY,	-- as arbitrary as a cron entry's
	task			text COLLATE "C" NOT NULL,
	owner			asyncpool.role_ref NOT NULL,
	run				bigint NOT NULL,
	logical_time	timestamptz,
	submitted_at	timestamptz NOT NULL,
	finished_at		timestamptz NOT NULL,
	succeeded		bigint NOT NULL,
	failed			bigint NOT NULL,
	canceled		bigint NOT NULL,
	skipped			bigint NOT NULL
) USING heap;
COMMENT ON TABLE asyncpool.run IS 'internal: counts of the jobs that have left the history, by run';

CREATE INDEX run_task_idx ON asyncpool.run (task, owner oid_ops, run);

CREATE TABLE asyncpool.job_attempt (
	job_id			bigint NOT NULL,
	number			integer NOT NULL,	-- goes on counting through retry()
	status			"char" NOT NULL,
	started_at		timestamptz,
	finished_at		timestamptz,
	error_code		text,
	error_message	text,
	error_detail	text,
	messages		jsonb,
	PRIMARY KEY (job_id, number)
) USING heap WITH (autovacuum_vacuum_cost_delay = 0);
COMMENT ON TABLE asyncpool.job_attempt IS 'internal: attempts that failed or raised messages';

CREATE TABLE asyncpool.pool_limit (
	id				bigint PRIMARY KEY,	-- as arbitrary as a cron entry's
	pool			text COLLATE "C" NOT NULL,
	by_role			boolean NOT NULL,
	group_key		text COLLATE "C",	-- both null: the default for each
	role			asyncpool.role_ref,
	max_running		integer,
	max_queued		integer,
	rate_limit		double precision,
	max_priority	integer
) USING heap;
COMMENT ON TABLE asyncpool.pool_limit IS 'internal: limits on the groups and roles of a pool';

--
-- The routines that asyncpool--1.0.sql generates in DO blocks, written out so
-- that they can be found.  Each keeps its signature, and replacing it keeps its
-- owner, grants and comment.  src/api/spec.c has the position of each of a
-- job's parameters.
--

CREATE OR REPLACE FUNCTION asyncpool.schedule(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, dedupe_key text DEFAULT NULL, serial_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_schedule' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.try_schedule(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, dedupe_key text DEFAULT NULL, serial_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_try_schedule' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.spawn(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, scoped boolean DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_spawn' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.try_spawn(
	command text, args anycompatible DEFAULT ROW(), args_json jsonb DEFAULT NULL,
	name text DEFAULT NULL, task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL,
	run_if text DEFAULT NULL, priority integer DEFAULT NULL, pool text DEFAULT NULL,
	max_wait interval DEFAULT NULL, run_at timestamptz DEFAULT NULL,
	timeout interval DEFAULT NULL, max_attempts integer DEFAULT NULL,
	retry_delay interval DEFAULT NULL, settings jsonb DEFAULT NULL,
	notify text DEFAULT NULL, scoped boolean DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_try_spawn' LANGUAGE C;

-- Each of these takes one id or an array.  The text form is the one that an
-- untyped parameter or literal resolves to, and reads either.

CREATE OR REPLACE FUNCTION asyncpool.wait(ids bigint,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_wait' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait(ids bigint[],
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_wait' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait(ids text,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_wait' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.wait_any(ids bigint,
	timeout interval DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_wait_any' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait_any(ids bigint[],
	timeout interval DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_wait_any' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait_any(ids text,
	timeout interval DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_wait_any' LANGUAGE C;

CREATE OR REPLACE PROCEDURE asyncpool.watch(ids bigint,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	AS 'MODULE_PATHNAME', 'asyncpool_watch' LANGUAGE C;
CREATE OR REPLACE PROCEDURE asyncpool.watch(ids bigint[],
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	AS 'MODULE_PATHNAME', 'asyncpool_watch' LANGUAGE C;
CREATE OR REPLACE PROCEDURE asyncpool.watch(ids text,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	AS 'MODULE_PATHNAME', 'asyncpool_watch' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.prioritize(ids bigint, priority integer)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_prioritize' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.prioritize(ids bigint[], priority integer)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_prioritize' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.prioritize(ids text, priority integer)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_prioritize' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.cancel(ids bigint)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.cancel(ids bigint[])
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.cancel(ids text)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.remove(ids bigint)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_remove' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.remove(ids bigint[])
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_remove' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.remove(ids text)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_remove' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.retry(ids bigint)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_retry' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.retry(ids bigint[])
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_retry' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.retry(ids text)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_retry' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.detach(ids bigint)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_detach' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.detach(ids bigint[])
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_detach' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.detach(ids text)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_detach' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.graph(ids bigint, format text DEFAULT 'text')
	RETURNS text AS 'MODULE_PATHNAME', 'asyncpool_graph' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.graph(ids bigint[], format text DEFAULT 'text')
	RETURNS text AS 'MODULE_PATHNAME', 'asyncpool_graph' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.graph(ids text, format text DEFAULT 'text')
	RETURNS text AS 'MODULE_PATHNAME', 'asyncpool_graph' LANGUAGE C;

--
-- What every table of the journal needs; see src/schema/guard.c
--

CREATE FUNCTION asyncpool._admit_row() RETURNS trigger
	AS 'MODULE_PATHNAME', 'asyncpool_admit_row' LANGUAGE C;
COMMENT ON FUNCTION asyncpool._admit_row() IS
	'internal: keeps restored and replicated rows from colliding with this database''s own';

-- A GRANT made by this script would count as the extension's own, and be left
-- out of dumps.
CREATE FUNCTION asyncpool._run_outside_extension(text) RETURNS void
	AS 'MODULE_PATHNAME', 'asyncpool_run_outside_extension' LANGUAGE C STRICT;

DO $$
DECLARE
	old_tables CONSTANT text[] := '{job,job_state,pool,cron_entry}';
	new_tables CONSTANT text[] := '{marker,run,job_attempt,pool_limit}';
	name text;
	grantee oid;
BEGIN
	FOREACH name IN ARRAY old_tables || new_tables LOOP
		EXECUTE format('
			CREATE OR REPLACE TRIGGER guard
				BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON asyncpool.%1$I
				FOR EACH STATEMENT EXECUTE FUNCTION asyncpool._guard_journal();
			CREATE TRIGGER guard_after AFTER TRUNCATE ON asyncpool.%1$I
				FOR EACH STATEMENT EXECUTE FUNCTION asyncpool._guard_journal();
			CREATE TRIGGER admit BEFORE INSERT OR UPDATE OR DELETE ON asyncpool.%1$I
				FOR EACH ROW EXECUTE FUNCTION asyncpool._admit_row();
			ALTER TABLE asyncpool.%1$I ENABLE ALWAYS TRIGGER guard,
				ENABLE ALWAYS TRIGGER guard_after, ENABLE ALWAYS TRIGGER admit', name);
	END LOOP;

	-- Whatever the default privileges are, a new table gets the owner and the
	-- readers of table job, so that their backups and publications go on.
	FOREACH name IN ARRAY new_tables LOOP
		PERFORM pg_extension_config_dump(format('asyncpool.%I', name)::regclass, '');

		FOR grantee IN
			SELECT DISTINCT a.grantee FROM pg_class c, aclexplode(c.relacl) a
			WHERE c.oid = format('asyncpool.%I', name)::regclass AND a.grantee <> c.relowner
		LOOP
			PERFORM asyncpool._run_outside_extension(format('REVOKE ALL ON asyncpool.%I FROM %s', name,
				CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END));
		END LOOP;

		EXECUTE format('ALTER TABLE asyncpool.%I OWNER TO %s', name,
			(SELECT relowner::regrole FROM pg_class WHERE oid = 'asyncpool.job'::regclass));

		FOR grantee IN
			SELECT DISTINCT a.grantee FROM pg_class c, aclexplode(c.relacl) a
			WHERE c.oid = 'asyncpool.job'::regclass AND a.grantee <> c.relowner
				AND a.privilege_type = 'SELECT'
		LOOP
			PERFORM asyncpool._run_outside_extension(format('GRANT SELECT ON asyncpool.%I TO %s', name,
				CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END));
		END LOOP;
	END LOOP;
END
$$;

DROP FUNCTION asyncpool._run_outside_extension(text);

-- pg_dump takes its snapshot long before it locks these tables, and would find
-- them empty once they have been rewritten.  This comes last, so as to catch a
-- dump that has begun meanwhile.
DO $$
BEGIN
	PERFORM pg_stat_clear_snapshot();
	IF (EXISTS (SELECT FROM asyncpool.job) OR EXISTS (SELECT FROM asyncpool.cron_entry)) AND EXISTS (
		SELECT FROM pg_stat_activity
		WHERE datname = current_database() AND application_name = 'pg_dump'
			AND backend_xmin IS NOT NULL)
	THEN
		RAISE object_in_use USING
			MESSAGE = 'cannot update asyncpool while this database is being dumped',
			HINT = 'Try again when pg_dump has finished.';
	END IF;
END
$$;

-- Like any change of schema, this one has to reach a subscriber first.
DO $$
BEGIN
	IF EXISTS (SELECT FROM pg_publication_tables WHERE schemaname = 'asyncpool') THEN
		RAISE WARNING 'the tables of asyncpool are published'
			USING HINT = 'Each subscriber needs asyncpool 1.1 too, and waits until it has it. '
				'Then run ALTER SUBSCRIPTION ... REFRESH PUBLICATION there.';
	END IF;
END
$$;
