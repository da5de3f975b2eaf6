# idempotency_key against commit, rollback, remove(), alter_job() and replacing.
# Each call shows the name of the job that it was given.

setup
{
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	CREATE FUNCTION submit(name text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		job bigint := asyncpool.schedule('SELECT 1', name => name, idempotency_key => 'key',
			dedupe_key => 'key', task => 'race', pool => 'race');
	BEGIN
		RETURN (SELECT j.name FROM asyncpool._job(job) j);
	END
	$$;
	CREATE FUNCTION submit_graph(prefix text) RETURNS SETOF text LANGUAGE sql AS $$
		SELECT name FROM asyncpool.schedule_graph(jsonb_build_array(
			jsonb_build_object('name', prefix || 2, 'command', 'SELECT 1', 'depends_on', ARRAY[prefix || 1]),
			jsonb_build_object('name', prefix || 1, 'command', 'SELECT 1')),
			idempotency_key => 'key', task => 'race', pool => 'race')
	$$;
}

teardown
{
	BEGIN;
	SELECT FROM asyncpool.remove(ARRAY(SELECT id FROM asyncpool.jobs WHERE task = 'race'));
	COMMIT;
	SELECT FROM asyncpool.drop_pool('race');
	DROP FUNCTION submit, submit_graph;
}

session a
setup			{ BEGIN; }
step a_save		{ SAVEPOINT s; }
step a_submit	{ SELECT submit('a'); }
step a_graph	{ SELECT submit_graph('a'); }
step a_alter	{ SELECT asyncpool.alter_job(asyncpool.task('race'), priority => 1); }
step a_replace	{ SELECT FROM asyncpool.schedule('SELECT 2', dedupe_key => 'key', on_duplicate => 'replace'); }
step a_remove	{ SELECT asyncpool.remove(asyncpool.task('race')); }
step a_undo		{ ROLLBACK TO s; }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_begin	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step b_strict	{ BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step b_submit	{ SELECT submit('b'); }
step b_graph	{ SELECT submit_graph('b'); }
step b_commit	{ COMMIT; }

session c
step first		{ SELECT submit('first'); }
step run		{ SELECT FROM asyncpool.start('race'); }
step settle		{ SELECT asyncpool.wait(asyncpool.task('race')); }
step peek		{ SELECT name, command FROM asyncpool.jobs WHERE task = 'race' ORDER BY id; }

# A repeat waits for the first transaction.
permutation a_submit b_submit a_commit peek
permutation a_submit b_submit a_rollback peek
permutation a_save a_submit b_submit a_undo a_submit a_commit peek
permutation b_begin a_submit b_submit a_commit b_commit peek
permutation b_strict a_submit a_commit b_submit b_commit peek
permutation b_begin a_graph b_graph a_commit b_commit peek
permutation b_begin a_graph b_graph a_rollback b_commit peek

# The key stays with its job, and a repeat does not hold that back.
permutation first a_alter b_submit a_commit peek
permutation first a_replace b_submit a_commit peek
permutation first a_submit run settle b_submit a_commit peek

# Only removing the job frees it.
permutation first a_remove b_submit a_commit peek
permutation first a_remove b_submit a_rollback peek
permutation first a_remove a_submit b_submit a_commit peek
