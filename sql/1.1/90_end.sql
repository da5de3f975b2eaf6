--
-- Last of all
--

DROP PROCEDURE asyncpool._extend(name);

-- The server takes the comment from the control file only for a new extension.
COMMENT ON EXTENSION asyncpool IS 'durable background jobs, pipelines and backfills';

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
