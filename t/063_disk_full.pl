# No file of the data directory can grow, apart from the WAL.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::NoSpace;
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $space = AsyncpoolTest::NoSpace->new;
local %ENV = (%ENV, $space->environment);

my $count = 2000;
my $node = new_node('main', conf => "autovacuum = off\nasyncpool.log_failures = off");
my $admin = session($node);

create_ledger($admin);
sql($admin, 'SELECT asyncpool.wait(' . schedule_mark($admin, 'warm') . ')');
sql($admin, 'SELECT asyncpool.stop()');
schedule_marks($admin, 'queued', $count);

$space->fill($node->data_dir);
is( sqlstate(
		$admin, qq{
		SELECT count(asyncpool.schedule(@{[ mark('refused 1') ]}))
		FROM generate_series(1, 10000)}),
	'53100',
	'schedule() reports the full disk');
is(sql($admin, 'SELECT queue_depth FROM asyncpool.stat_pools'),
	$count, 'and leaves nothing in the queue');

# Soon there is room neither for a job's effect nor for the news of its failure.
my $position = log_position($node);
sql($admin, 'SELECT asyncpool.start()');
$node->wait_for_log(qr/No space left on device/, $position);
is(sql($admin, q{SELECT asyncpool.drain(timeout => '2s')}),
	'f', 'jobs whose outcome cannot be recorded stay in the queue');
cmp_ok(scalar(log_entries($node, $position)),
	'<=', 50, 'the log does not flood what is left of it');

$space->free;
sql($admin, 'SELECT asyncpool.drain()');
my ($ok, $failed) = split /\|/, sql(
	$admin, q{
	SELECT count(*) FILTER (WHERE status = 'ok'),
		count(*) FILTER (WHERE status = 'failed' AND error_code = '53100')
	FROM asyncpool.jobs WHERE task = 'queued'});
note "$ok jobs succeeded and $failed failed";
is($ok + $failed, $count, 'with space again, each job ends ok or with 53100');
is(tally($admin, 'queued'), "$ok|$ok", 'exactly the ok ones had an effect');

sql(
	$admin, q{
	SELECT asyncpool.retry(asyncpool.task('queued'));
	SELECT asyncpool.wait(asyncpool.task('queued'))});
is(tally($admin, 'queued'), "$count|$count", 'retry() completes the rest');
is(tally($admin, 'refused'), '0|0', 'the refused jobs never run');
is(crashes($node), 0, 'the server never crashed');

done_testing();
