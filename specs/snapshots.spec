# Jobs and their outcomes are current whatever the caller's snapshot, and
# reading them takes no part in serialization conflicts.

setup
{
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	CREATE TABLE target AS SELECT asyncpool.schedule('SELECT 42 AS n', task => 'race', pool => 'race') AS id;
}

teardown
{
	SELECT FROM asyncpool.remove(asyncpool.task('race')), asyncpool.drop_pool('race');
	DROP TABLE target;
}

session a
step a_repeatable	{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_serializable	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_status		{ SELECT asyncpool.status(id) FROM target; }
step a_result		{ SELECT asyncpool.result_json(id), asyncpool.cancel(id) FROM target; }
step a_child		{ SELECT FROM target, asyncpool.schedule('SELECT 1', task => 'race', depends_on => ARRAY[id]); }
step a_commit		{ COMMIT; }

session b
step b_serializable	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_child		{ SELECT FROM target, asyncpool.schedule('SELECT 1', task => 'race', depends_on => ARRAY[id]); }
step b_commit		{ COMMIT; }

session c
step start			{ SELECT FROM asyncpool.start('race'); }
step settle			{ SELECT asyncpool.wait(asyncpool.task('race')); }

permutation a_repeatable a_status start settle a_status a_result a_child a_commit settle
permutation a_serializable a_status start settle a_status a_result a_child a_commit settle
permutation start settle a_serializable b_serializable a_child b_child a_child b_child a_commit b_commit settle
