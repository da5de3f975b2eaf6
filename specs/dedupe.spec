# dedupe_key against commit, rollback and cancel().  No step ever waits.  The
# job notes the value that it sees; its pool is stopped until a step starts it.

setup
{
	CREATE TABLE source AS SELECT 'old' AS value;
	CREATE TABLE seen (value text);
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	CREATE FUNCTION submit(name text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		job bigint := asyncpool.schedule('INSERT INTO seen TABLE source', name => name,
			dedupe_key => 'key', task => 'race', pool => 'race');
	BEGIN
		RETURN (SELECT j.name FROM asyncpool.jobs j WHERE id = job);
	END
	$$;
}

teardown
{
	SELECT FROM asyncpool.remove(asyncpool.task('race')), asyncpool.drop_pool('race');
	DROP TABLE source, seen;
	DROP FUNCTION submit;
}

session a
setup			{ BEGIN; }
step a_save		{ SAVEPOINT s; }
step a_submit	{ SELECT submit('a'); }
step a_change	{ UPDATE source SET value = 'new'; }
step a_cancel	{ SELECT asyncpool.cancel(asyncpool.task('race')); }
step a_undo		{ ROLLBACK TO s; }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_begin	{ BEGIN; }
step b_submit	{ SELECT submit('b'); }
step b_commit	{ COMMIT; }

session c
step first		{ SELECT submit('first'); }
step start		{ SELECT FROM asyncpool.start('race'); }
step pass		{ SELECT asyncpool.wait(asyncpool.spawn('SELECT 1', pool => 'race')); }
step peek		{ SELECT name, status, wait_reason FROM asyncpool.jobs WHERE task = 'race'; }
step settle		{ SELECT FROM asyncpool.wait(asyncpool.task('race'), raise_error => false); }
step seen		{ TABLE seen; }

# A matched job waits for the end of the transaction, and sees its changes.
permutation first a_submit a_change start pass peek a_commit settle seen
permutation first a_submit a_change start pass peek a_rollback settle seen
permutation first a_save a_submit start a_undo settle a_commit seen

# It waits for all that have matched it.
permutation first b_begin b_submit a_submit a_change start b_commit pass peek a_commit settle seen

# Another transaction's uncommitted job is no match.
permutation a_submit b_submit a_commit start settle seen
permutation a_submit b_submit a_rollback start settle seen

# Nor is one that is being canceled.
permutation first a_cancel b_submit a_commit start settle seen
permutation first a_cancel b_submit a_rollback start settle seen
