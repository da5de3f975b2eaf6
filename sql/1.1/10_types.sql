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
