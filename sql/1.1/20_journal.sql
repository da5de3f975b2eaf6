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
