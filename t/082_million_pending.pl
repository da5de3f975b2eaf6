# A fast shutdown with a million jobs pending, and their resuming.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $count = 1_000_000;
my $node = new_node('main', preload => 1, conf => 'max_wal_size = 4GB');

# Jobs take long enough that nearly all stay pending.
sql(
	$node, qq{
	CREATE TABLE effect (n integer, server_start timestamptz DEFAULT pg_postmaster_start_time());
	SELECT count(asyncpool.schedule('INSERT INTO effect SELECT \$1 FROM pg_sleep(0.01)', n))
	FROM generate_series(1, $count) n});

my $running =
  'SELECT count(*) > 0 FROM effect WHERE server_start = pg_postmaster_start_time()';

poll_sql($node, $running);
note sql($node, 'SELECT pg_size_pretty(memory_bytes) FROM asyncpool.stat_server'),
  ' of shared memory';
note 'the fast shutdown took ', seconds_for(sub { $node->stop('fast') }), ' s';
note 'jobs were running again ',
  seconds_for(
	sub {
		$node->start;
		becomes($node, $running, 't', 'jobs resume without any call');
	}),
  ' s after the start command';

sql($node, 'SELECT asyncpool.stop()');
my ($pending, $effects, $distinct, $highest) = split /\|/, sql(
	$node, q{
	SELECT (SELECT queue_depth FROM asyncpool.stat_pools), count(*), count(DISTINCT n), max(n)
	FROM effect});
is($pending + $effects, $count, 'every job is done or pending');
is($distinct, $effects, 'none ran twice');
cmp_ok($highest, '<=', $effects + 100, 'they resume in their order');

$node->stop('immediate');

done_testing();
