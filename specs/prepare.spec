# Keys, and waits for holders, against a transaction that is prepared and then
# ended by another session.  The server needs max_prepared_transactions > 0.

setup
{
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	CREATE FUNCTION submit(command text, unique_key text, dedupe text, duplicate text)
	RETURNS void LANGUAGE sql AS $$
		SELECT FROM asyncpool.schedule(command, idempotency_key => unique_key,
			dedupe_key => dedupe, on_duplicate => duplicate, task => 'race', pool => 'race')
	$$;
}

teardown
{
	BEGIN;
	SELECT FROM asyncpool.remove(ARRAY(SELECT id FROM asyncpool.jobs WHERE task = 'race'));
	COMMIT;
	SELECT FROM asyncpool.drop_pool('race');
	DROP FUNCTION submit;
}

session a
setup			{ BEGIN; }
step a_unique	{ SELECT FROM submit('SELECT a', 'key', NULL, NULL); }
step a_keep		{ SELECT FROM submit('SELECT a', NULL, 'key', 'keep'); }
step a_replace	{ SELECT FROM submit('SELECT a', NULL, 'key', 'replace'); }
step a_prepare	{ PREPARE TRANSACTION 'race'; }

# The tester cannot see a wait for a prepared transaction, so that times out.
session b
step b_hurry	{ SET lock_timeout = '100ms'; }
step b_relax	{ RESET lock_timeout; }
step b_unique	{ SELECT FROM submit('SELECT b', 'key', NULL, NULL); }
step b_keep		{ SELECT FROM submit('SELECT b', NULL, 'key', 'keep'); }
step b_replace	{ SELECT FROM submit('SELECT b', NULL, 'key', 'replace'); }
step b_cancel	{ SELECT asyncpool.cancel(asyncpool.task('race')); }
step b_show		{ SELECT command, status, wait_reason FROM asyncpool.jobs WHERE task = 'race' ORDER BY id; }

session c
step c_commit	{ COMMIT PREPARED 'race'; }
step c_rollback	{ ROLLBACK PREPARED 'race'; }

# An idempotency key waits, and so does a replacer.
permutation a_unique a_prepare b_hurry b_unique b_relax c_commit b_unique b_show
permutation a_unique a_prepare b_hurry b_unique b_relax c_rollback b_unique b_show
permutation a_keep a_prepare b_hurry b_replace b_relax c_commit b_replace b_show

# A prepared job matches no dedupe key, even in the session that submitted it.
permutation a_keep a_prepare a_keep c_rollback b_show
permutation a_keep a_prepare b_keep c_commit b_show

# A job that it has replaced is held.
permutation b_keep a_replace a_prepare b_show b_hurry b_cancel b_relax c_commit b_cancel b_show
permutation b_keep a_replace a_prepare c_rollback b_show
