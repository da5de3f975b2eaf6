# retry() against commit, rollback and other control of the same jobs.  "root"
# has failed and taken "victim" down; a second attempt succeeds.

setup
{
	CREATE SEQUENCE tries MINVALUE 0;
	CREATE TABLE effects (name text);
	CREATE TABLE named AS SELECT asyncpool.schedule(
		$$INSERT INTO effects SELECT 'root' WHERE 1 / nextval('tries') >= 0$$, name => 'root', task => 'race') AS id;
	CREATE FUNCTION root() RETURNS bigint RETURN (SELECT id FROM named);
	SELECT FROM asyncpool.schedule($$INSERT INTO effects VALUES ('victim')$$,
		name => 'victim', task => 'race', depends_on => ARRAY[root()]);
}
setup { SELECT FROM asyncpool.wait(asyncpool.task('race'), raise_error => false); }

teardown
{
	SELECT FROM asyncpool.remove(asyncpool.task('race'));
	DROP TABLE effects, named CASCADE;
	DROP SEQUENCE tries;
}

session a
setup			{ BEGIN; }
step a_save		{ SAVEPOINT s; }
step a_retry	{ SELECT asyncpool.retry(root()); }
step a_cancel	{ SELECT asyncpool.cancel(root()); }
step a_undo		{ ROLLBACK TO s; }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_begin	{ BEGIN; }
step b_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT asyncpool.status(root()); }
step b_status	{ SELECT asyncpool.status(root()); }
step b_retry	{ SELECT asyncpool.retry(root()); }
step b_remove	{ SELECT asyncpool.remove(root()); }
step b_commit	{ COMMIT; }
step b_rollback	{ ROLLBACK; }

session c
step settle		{ SELECT FROM asyncpool.wait(asyncpool.task('race'), raise_error => false); }
step outcome
{
	SELECT name, status, error_code, (SELECT count(*) FROM effects e WHERE e.name = j.name) AS effects
	FROM asyncpool.jobs j WHERE task = 'race' ORDER BY name;
}

permutation a_retry a_commit settle outcome
permutation a_retry a_rollback settle outcome
permutation a_save a_retry a_undo a_commit settle outcome
permutation a_retry a_retry a_commit settle outcome
permutation a_retry a_cancel a_commit settle outcome

# Two that retry make it run once.
permutation a_retry b_retry a_commit settle outcome
permutation a_retry b_retry a_rollback settle outcome

# So does a retry whose snapshot still shows the failure.
permutation b_snapshot a_retry a_commit settle b_status b_retry b_commit settle outcome

permutation a_retry b_remove a_rollback settle outcome
permutation b_begin b_remove a_retry b_rollback a_commit settle outcome
