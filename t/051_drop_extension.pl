# DROP EXTENSION takes the queued jobs with it, if it commits.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main');
my $admin = session($node);

create_ledger($admin);

# Returns the id of a job that is queued in a stopped pool with a warm worker.
sub queue_job
{
	my ($tag) = @_;

	sql(
		$admin, q{
		SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'));
		SELECT asyncpool.stop()});
	return schedule_mark($admin, $tag);
}

my $kept = queue_job('kept');
sql($admin, 'BEGIN; DROP EXTENSION asyncpool; ROLLBACK');
is(sql($admin, "SELECT asyncpool.status($kept)"),
	'ready', 'a drop that is rolled back leaves the queue');

sql($admin, 'BEGIN; DROP EXTENSION asyncpool; CREATE EXTENSION asyncpool');
is(sql($admin, 'SELECT count(*) FROM asyncpool.jobs'),
	0, 'a transaction that recreates the extension sees no jobs');
schedule_mark($admin, 'undone');
sql($admin, "ROLLBACK; SELECT asyncpool.start(); SELECT asyncpool.wait($kept)");
is(marks($admin), 'kept', 'after its rollback the old jobs run, and only they');

my $bystander = session($node);
my $dropped = queue_job('dropped');
my $spawned = sql($admin, 'SELECT asyncpool.spawn(' . mark('spawned') . ')');
sql($bystander, "SELECT asyncpool.status($dropped)");
sql(
	$admin, q{
	SELECT asyncpool.create_pool('extra');
	SELECT asyncpool.cron('entry', '100 years', 'SELECT 1');
	DROP EXTENSION asyncpool;
	CREATE EXTENSION asyncpool});

for my $session ($admin, $bystander)
{
	is(sqlstate($session, "SELECT asyncpool.status($_)"),
		'42704', 'a job of the dropped extension is unknown')
	  for $dropped, $spawned;
}
is(sql($admin, 'SELECT pool, state, queue_depth FROM asyncpool.stat_pools'),
	'default|running|0', 'the pools are as new');
is(sql($admin, 'SELECT count(*) FROM asyncpool.cron_jobs'),
	0, 'the cron entries are gone');

schedule_mark($bystander, 'new');
sql($admin, 'SELECT asyncpool.drain()');
is(marks($admin), 'kept new', 'new jobs run and the old ones never do');

# A job that is under way loses its journal, or holds up the drop until it ends.
my $gate = gate($node);
sql($admin, 'SELECT asyncpool.schedule(' . mark('racing', $gate->command) . ')');
$gate->await;
$bystander->start('DROP EXTENSION asyncpool');
poll_until(
	'the drop to end or to wait',
	sub {
		$bystander->is_done
		  || sql($admin,
			'SELECT cardinality(pg_blocking_pids(' . $bystander->pid . '))');
	});
$gate->release;
is($bystander->finish->{sqlstate},
	'00000', 'the extension can be dropped under a running job');

sql($admin, 'CREATE EXTENSION asyncpool');
sql($admin, 'SELECT asyncpool.wait(' . schedule_mark($admin, 'last') . ')');
is(sql($admin, 'SELECT count(*), min(status) FROM asyncpool.jobs'),
	'1|ok', 'that job leaves nothing in the next journal');
is(crashes($node), 0, 'the server never crashed');

done_testing();
