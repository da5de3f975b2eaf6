# /dev/shm fills up long before asyncpool.max_memory is reached, as it does in a
# container.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::NoSpace;
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $space = AsyncpoolTest::NoSpace->new;
local %ENV = (%ENV, $space->environment);

my $node = new_node('main', conf => 'dynamic_shared_memory_type = posix');
my $admin = session($node);
my $resource_error = qr/^53/;

create_ledger($admin);
sql($admin, 'SELECT asyncpool.wait(' . schedule_mark($admin, 'warm') . ')');
sql($admin, 'SELECT asyncpool.stop()');

# Returns the number of jobs accepted, and what stopped the next.
sub submit_until_refused
{
	my ($task) = @_;
	my $accepted = 0;

	for my $count (1000, 30, 1)
	{
		while ($accepted < 100_000)
		{
			my $state = sqlstate(
				$admin, qq{
				SELECT count(asyncpool.schedule('INSERT INTO ledger VALUES (\$1)',
					'$task ' || $accepted + n, max_wait => '0'))
				FROM generate_series(1, $count) n});

			return ($accepted, $state) if $state ne '00000' && $count == 1;
			last if $state ne '00000';
			$accepted += $count;
		}
	}
	return ($accepted, 'never refused');
}

$space->fill('/dev/shm');
my ($accepted, $state) = submit_until_refused('full');
note "$accepted jobs fitted into what was already mapped";
like($state, $resource_error, 'schedule() reports the shortage');
like(
	sqlstate(
		$admin,
		q{SELECT asyncpool.spawn('SELECT $1', repeat('x', 4000000), max_wait => '0')}),
	$resource_error,
	'so does spawn()');
is(sql($admin, 'SELECT queue_depth FROM asyncpool.stat_pools'),
	$accepted, 'the refused jobs are not in the queue');

sql($admin, 'SELECT asyncpool.start(); SELECT asyncpool.drain()');
is(tally($admin, 'full'),
	"$accepted|$accepted", 'the accepted ones run while it lasts');

# Which error it shows depends on whether even that finds room.
like(
	sqlstate(
		$admin,
		q{SELECT asyncpool.result_json(asyncpool.spawn('SELECT repeat(''x'', 8000000)'))}
	),
	$resource_error,
	'a spawned job whose result finds no room fails at once');

$space->free;
sql($admin, 'SELECT asyncpool.stop()');
is(eval { schedule_marks($admin, 'after', 30_000) } // $@,
	30_000, 'the queue grows again once there is space');

# Neither the first call after a restart, nor loading the journal, finds room.
$node->restart;
$admin = session($node);
$space->fill('/dev/shm');
like(sqlstate($admin, 'SELECT asyncpool.start()'),
	$resource_error, "first call, try $_: a clear error")
  for 1, 2;
$space->free;

sql($admin, 'CREATE DATABASE other');
sql(
	$node, q{
	CREATE EXTENSION asyncpool;
	SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'))}, dbname => 'other');
$space->fill('/dev/shm');
like(sqlstate($admin, 'SELECT asyncpool.start()'),
	$resource_error, "loading the journal, try $_: a clear error")
  for 1, 2;
$space->free;

sql($admin, 'SELECT asyncpool.start(); SELECT asyncpool.drain()');
is(tally($admin, 'after'), '30000|30000',
	'the same session then succeeds, and every job runs once');
is(crashes($node), 0, 'the server never crashed');

done_testing();
