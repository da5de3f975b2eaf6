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
-- Types whose input cannot fail; see src/api/stored_types.c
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
-- dump can restore.  The tables are rewritten anyway, so it is mended here.
CREATE FUNCTION asyncpool._mend(anyelement) RETURNS anyelement
	AS 'MODULE_PATHNAME', 'asyncpool_mend_encoding' LANGUAGE C STRICT IMMUTABLE;

-- For the templates' trip through text
SET LOCAL DateStyle = 'ISO';
SET LOCAL array_nulls = on;

ALTER TABLE asyncpool.cron_entry
	ALTER template TYPE asyncpool.job_template
		USING asyncpool._mend(template::text)::asyncpool.job_template,
	ADD anchor_at timestamptz;

ALTER TABLE asyncpool.job
	ALTER arg_types TYPE asyncpool.type_ref[],
	ALTER command TYPE text USING asyncpool._mend(command),
	ALTER args TYPE text[] USING asyncpool._mend(args),
	ALTER args_json TYPE jsonb USING asyncpool._mend(args_json),
	ALTER settings TYPE text[] USING asyncpool._mend(settings),
	ALTER name TYPE text USING asyncpool._mend(name),
	ALTER dedupe_key TYPE text USING asyncpool._mend(dedupe_key),
	ALTER serial_key TYPE text USING asyncpool._mend(serial_key),
	ADD arg_shapes jsonb;

ALTER TABLE asyncpool.job_state
	ALTER result_types TYPE asyncpool.type_ref[],
	ALTER error_message TYPE text USING asyncpool._mend(error_message),
	ALTER error_detail TYPE text USING asyncpool._mend(error_detail),
	ALTER error_hint TYPE text USING asyncpool._mend(error_hint),
	ALTER error_context TYPE text USING asyncpool._mend(error_context),
	ALTER progress_message TYPE text USING asyncpool._mend(progress_message),
	ALTER result_values TYPE text[] USING asyncpool._mend(result_values),
	ADD result_shapes jsonb;

DROP FUNCTION asyncpool._mend(anyelement);
