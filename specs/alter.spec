# alter_job() and on_duplicate => 'replace', against each other, against the
# job's start, and under rollback.  The job notes the value that it was given;
# its pool is stopped until a step starts it.

setup
{
	CREATE TABLE seen (value text);
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	SELECT FROM asyncpool.create_pool('other'), asyncpool.stop('other');
	CREATE FUNCTION submit(value text, run_at timestamptz DEFAULT NULL) RETURNS void LANGUAGE sql AS $$
		SELECT FROM asyncpool.schedule('INSERT INTO seen VALUES ($1)', value, run_at => run_at,
			dedupe_key => 'key', on_duplicate => 'replace', task => 'race', pool => 'race')
	$$;
	CREATE FUNCTION change(value text) RETURNS integer LANGUAGE sql AS $$
		SELECT asyncpool.alter_job(asyncpool.task('race'), args_json => jsonb_build_array(value))
	$$;
}

teardown
{
	BEGIN;
	SELECT FROM asyncpool.remove(asyncpool.task('race'));
	COMMIT;
	SELECT FROM asyncpool.drop_pool('race');
	SELECT FROM asyncpool.drop_pool('other', if_exists => true);
	DROP TABLE seen;
	DROP FUNCTION submit, change;
}

session a
setup			{ BEGIN; }
step a_save		{ SAVEPOINT s; }
step a_submit	{ SELECT FROM submit('a'); }
step a_delay	{ SELECT FROM submit('a', now() + '1 day'); }
step a_alter	{ SELECT change('a'); }
step a_move		{ SELECT asyncpool.alter_job(asyncpool.task('race'), pool => 'other', priority => -1); }
step a_cancel	{ SELECT asyncpool.cancel(asyncpool.task('race')); }
step a_undo		{ ROLLBACK TO s; }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_begin	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM seen; }
step b_submit	{ SELECT FROM submit('b'); }
step b_alter	{ SELECT change('b'); }
step b_drop		{ SELECT FROM asyncpool.drop_pool('other'); }
step b_commit	{ COMMIT; }

session c
step first		{ SELECT FROM submit('first'); }
step start		{ SELECT FROM asyncpool.start('race'); }
step pass		{ SELECT asyncpool.wait(asyncpool.spawn('SELECT 1', pool => 'race')); }
step peek		{ SELECT pool, priority, status, wait_reason FROM asyncpool.jobs WHERE task = 'race' ORDER BY id; }
step settle		{ SELECT FROM asyncpool.wait(asyncpool.task('race'), raise_error => false); }
step seen		{ SELECT * FROM seen ORDER BY 1; }

# The job does not start while it is being changed, and then runs as committed.
permutation first a_alter start pass peek a_commit settle seen
permutation first a_alter start pass peek a_rollback settle seen
permutation first a_submit start pass peek a_commit settle seen
permutation first a_delay start a_rollback settle seen
permutation first a_delay start a_commit peek
permutation first a_alter a_save a_move start a_undo a_commit settle peek seen

# Once it has started it is left alone, and a replacer gets a new job.
permutation first start settle a_alter a_submit a_commit settle seen

# The second waits for the first, and changes what that one left.
permutation first a_move b_alter a_commit peek
permutation first a_alter b_submit a_commit start settle seen
permutation first b_begin a_submit b_alter a_commit b_commit start settle seen
permutation first a_cancel b_alter a_commit peek
permutation first a_cancel b_alter a_rollback start settle seen

# Concurrent replacers end with one job, whatever their snapshots.
permutation b_begin a_submit b_submit a_commit b_commit start settle seen
permutation b_begin a_submit b_submit a_rollback b_commit start settle seen
permutation a_save a_submit b_submit a_undo a_submit a_commit start settle seen
permutation first a_cancel b_submit a_commit start settle seen
permutation first a_cancel b_submit a_rollback start settle seen

# A job cannot come to be in a pool that is gone.
permutation first a_move b_drop a_commit peek
permutation first b_begin b_drop a_move b_commit a_rollback peek
