# Jobs with a serial_key run in the order of their commits.

setup
{
	CREATE TABLE effects (seq serial, name text);
	SELECT FROM asyncpool.create_pool('race'), asyncpool.stop('race');
	CREATE PROCEDURE submit(name text) LANGUAGE sql AS $$
		SELECT asyncpool.schedule('INSERT INTO effects (name) VALUES ($1)', name,
			name => name, serial_key => 'key', pool => 'race')
	$$;
}

teardown
{
	SELECT FROM asyncpool.drop_pool('race');
	DROP TABLE effects;
	DROP PROCEDURE submit;
}

session a
setup			{ BEGIN; }
step a_submit	{ CALL submit('a1'); CALL submit('a2'); }
step a_cancel	{ SELECT asyncpool.cancel(id) FROM asyncpool.jobs WHERE name = 'b1' AND status = 'ready'; }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_submit	{ CALL submit('b1'); CALL submit('b2'); }

session c
step start		{ SELECT FROM asyncpool.start('race'); }
step pass		{ SELECT asyncpool.wait(asyncpool.spawn('SELECT 1', pool => 'race')); }
step drain		{ SELECT asyncpool.drain('race'); }
step effects	{ SELECT string_agg(name, ' ' ORDER BY seq) FROM effects; }

permutation a_submit b_submit a_commit start drain effects
permutation a_submit a_commit b_submit start drain effects

# An uncommitted job holds nobody up.
permutation start a_submit b_submit drain effects a_rollback drain effects

# One that is being canceled keeps its place until that is decided.
permutation b_submit a_cancel start pass effects a_commit drain effects
permutation b_submit a_cancel start pass effects a_rollback drain effects
