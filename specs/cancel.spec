# cancel() of a scheduled job that has not started, against commit and rollback.
# The pool stays stopped until a step starts it.

setup
{
	CREATE TABLE effects (name text);
	CREATE VIEW outcome AS
		SELECT name, status, error_code, (SELECT count(*) FROM effects e WHERE e.name = j.name) AS effects
		FROM asyncpool.jobs j WHERE task = 'race' ORDER BY name;
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	CREATE TABLE target AS SELECT asyncpool.schedule('INSERT INTO effects VALUES ($1)', 'target',
		name => 'target', task => 'race', pool => 'race') AS id;
}

teardown
{
	SELECT FROM asyncpool.remove(asyncpool.task('race')), asyncpool.drop_pool('race');
	DROP TABLE effects, target CASCADE;
}

session a
setup			{ BEGIN; }
step a_save		{ SAVEPOINT s; }
step a_cancel	{ SELECT asyncpool.cancel(id) FROM target; }
step a_undo		{ ROLLBACK TO s; }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_begin	{ BEGIN; }
step b_cancel	{ SELECT asyncpool.cancel(id) FROM target; }
step b_child	{ SELECT FROM target, asyncpool.schedule('INSERT INTO effects VALUES ($1)', 'child',
					name => 'child', task => 'race', depends_on => ARRAY[id]); }
step b_commit	{ COMMIT; }

session c
step start		{ SELECT FROM asyncpool.start('race'); }
step pass		{ SELECT asyncpool.wait(asyncpool.spawn('SELECT 1', pool => 'race')); }
step peek		{ SELECT status, wait_reason FROM asyncpool.jobs JOIN target USING (id); }
step settle		{ SELECT FROM asyncpool.wait(asyncpool.task('race'), raise_error => false); }
step outcome	{ TABLE outcome; }

# The job is held, and later ones pass it, until the transaction ends.
permutation a_cancel start pass peek a_commit settle outcome
permutation a_cancel start pass peek a_rollback settle outcome
permutation a_save a_cancel start a_undo settle a_commit outcome

# Of two that cancel, the second waits, and only one counts it.
permutation a_cancel b_cancel a_commit start settle outcome
permutation a_cancel b_cancel a_rollback start settle outcome

# A dependent that is added meanwhile shares its fate.
permutation a_cancel b_child a_commit start settle outcome
permutation a_cancel b_child a_rollback start settle outcome
permutation b_begin b_child a_cancel a_commit b_commit start settle outcome
