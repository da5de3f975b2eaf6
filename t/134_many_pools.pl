# Many pools and lanes share a few workers, and a standby follows their changes.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my ($node, $admin) = job_node('main', init => { allows_streaming => 1 });

sub for_each_pool
{
	my ($call) = @_;

	sql($admin,
		"SELECT count($call) FROM generate_series($_ * 500 + 1, $_ * 500 + 500) n")
	  for 0 .. 3;
	return;
}

sub await_empty_queues
{
	return poll_sql($admin, 'SELECT sum(queue_depth) FROM stat_pools', '0');
}

for_each_pool(q{create_pool('p' || n, rate_limit => n % 2 * 20)});
for_each_pool(q{schedule('SELECT 1', pool => 'p' || n)}) for 1, 2;
await_empty_queues();
is( sql($admin, 'SELECT count(*) FROM stat_pools WHERE jobs_succeeded = 2'),
	2000, 'every pool runs its jobs');

# There are more lanes than one dispatch looks at.
sql(
	$admin, q{
	SELECT alter_pool('default', min_workers => 1000);
	DO $$
	BEGIN
		FOR n IN 1 .. 300 LOOP
			EXECUTE format('CREATE ROLE r%s LOGIN SUPERUSER; SET ROLE r%1$s', n);
			PERFORM schedule('SELECT 1', task => 'lanes');
			RESET ROLE;
		END LOOP;
	END $$});
await_empty_queues();
is( sql(
		$admin,
		q{SELECT count(DISTINCT owner) FROM jobs WHERE task = 'lanes' AND status = 'ok'}
	),
	300,
	'and so does every role');

my $standby = new_standby($node, 'standby');
my $reader = session($standby);

sub size_on_standby
{
	sql($node, 'SELECT txid_current(), pg_switch_wal()');
	$node->wait_for_catchup($standby);
	return sql($reader, q{SELECT max_workers FROM stat_pools WHERE pool = 'p7'});
}

is(size_on_standby(), 64, 'a standby shows a pool');
sql($admin, q{BEGIN; SELECT alter_pool('p7', max_workers => 7)});
is(size_on_standby(), 64, 'but no uncommitted change');
sql($admin, 'COMMIT');
is(size_on_standby(), 7, 'until its commit, which touches no page');
sql($admin, q{SELECT drop_pool('p7')});
is(size_on_standby(), '', 'and it forgets a dropped pool');

done_testing();
