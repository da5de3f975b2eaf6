# remove() against commit, rollback and other control of the same jobs.
# "pending" is in a stopped pool and has a dependent; "done" has finished.

setup
{
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	CREATE TABLE named (name text, id bigint);
	INSERT INTO named VALUES
		('done', asyncpool.schedule('SELECT 42 AS n', name => 'done', task => 'race')),
		('pending', asyncpool.schedule('SELECT 1', name => 'pending', task => 'race', pool => 'race'));
	SELECT FROM asyncpool.schedule('SELECT 1', name => 'dependent', task => 'race',
		depends_on => ARRAY(SELECT id FROM named WHERE name = 'pending'));

	-- The sum of a function's counts for the two jobs, or else its error.
	CREATE FUNCTION on_named(call text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		total bigint;
	BEGIN
		EXECUTE format('SELECT sum(asyncpool.%s) FROM named', call) INTO total;
		RETURN total;
	EXCEPTION WHEN undefined_object THEN
		RETURN 'unknown job';
	END
	$$;
}
setup { SELECT FROM asyncpool.wait((SELECT id FROM named WHERE name = 'done')); }

teardown
{
	SELECT FROM asyncpool.remove(asyncpool.task('race')), asyncpool.drop_pool('race');
	DROP TABLE named;
	DROP FUNCTION on_named;
}

session a
setup			{ BEGIN; }
step a_remove	{ SELECT on_named('remove(id)'); }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_begin	{ BEGIN; }
step b_remove	{ SELECT on_named('remove(id)'); }
step b_cancel	{ SELECT on_named('cancel(id)'); }
step b_read		{ SELECT asyncpool.result_json(id) FROM named WHERE name = 'done'; }
step b_child	{ SELECT FROM asyncpool.schedule('SELECT 1', name => 'late child', task => 'race',
					depends_on => ARRAY(SELECT id FROM named WHERE name = 'done')); }
step b_commit	{ COMMIT; }

session c
step start		{ SELECT FROM asyncpool.start('race'); }
step settle		{ SELECT FROM asyncpool.wait(asyncpool.task('race'), raise_error => false); }
step outcome	{ SELECT name, status, error_code FROM asyncpool.jobs WHERE task = 'race' ORDER BY name; }

# Others see the jobs until the commit.
permutation a_remove start b_read outcome a_commit settle outcome
permutation a_remove start a_rollback settle outcome

# A second transaction waits for the first.
permutation a_remove b_remove a_commit settle outcome
permutation a_remove b_remove a_rollback settle outcome
permutation a_remove b_cancel a_rollback settle outcome
permutation b_begin b_cancel a_remove b_commit a_commit settle outcome

# A dependent of the finished job that is not yet committed still runs.
permutation b_begin b_child a_remove a_commit b_commit settle outcome
