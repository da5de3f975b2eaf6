# stop(), start() and changes to a pool, against commit and rollback.

setup { SELECT FROM asyncpool.create_pool('race'); }

teardown { SELECT FROM asyncpool.stat_pools, asyncpool.drop_pool(pool) WHERE pool IN ('race', 'twin'); }

session a
setup			{ BEGIN; }
step a_save		{ SAVEPOINT s; }
step a_stop		{ SELECT FROM asyncpool.stop('race'); }
step a_start	{ SELECT FROM asyncpool.start('race'); }
step a_alter	{ SELECT FROM asyncpool.alter_pool('race', max_workers => 5); }
step a_create	{ SELECT FROM asyncpool.create_pool('twin'); }
step a_drop		{ SELECT FROM asyncpool.drop_pool('race'); }
step a_undo		{ ROLLBACK TO s; }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
step b_stop		{ SELECT FROM asyncpool.stop('race'); }
step b_start	{ SELECT FROM asyncpool.start('race'); }
step b_alter	{ SELECT FROM asyncpool.alter_pool('race', queue_capacity => 7); }
step b_create	{ SELECT FROM asyncpool.create_pool('twin'); }

session c
step submit		{ SELECT FROM asyncpool.schedule('SELECT 1', pool => 'race'); }
step peek		{ SELECT status, wait_reason FROM asyncpool.jobs WHERE pool = 'race' AND finished_at IS NULL; }
step drain		{ SELECT asyncpool.drain('race'); }
step pool		{ SELECT state, max_workers, queue_capacity FROM asyncpool.stat_pools WHERE pool = 'race'; }

# stop() holds from its call, and a rollback undoes it.
permutation a_stop submit peek a_rollback drain pool
permutation a_stop submit peek a_commit peek pool b_start drain
permutation a_save a_stop submit a_undo drain a_commit pool
permutation a_stop a_start a_commit submit drain pool

# A start() that is rolled back has started nothing.
permutation b_stop submit a_start a_rollback peek pool b_start drain

# One transaction's rollback does not undo another's stop().
permutation a_stop b_stop a_rollback pool
permutation a_stop b_start a_commit pool

# Changes to one pool take turns, and none is lost.
permutation a_alter pool b_alter a_commit pool
permutation a_alter b_stop a_rollback pool
permutation a_create b_create a_commit
permutation a_create b_create a_rollback

# No job gets into a pool that is being dropped.
permutation a_drop submit a_commit pool
permutation a_drop submit a_rollback drain
