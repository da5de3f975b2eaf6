# A claim that is rolled back while its job is held, spawn() in a condition, and
# the reset of a child whose parent has ended.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $s) = job_node('main');
my $other = session($node);

for my $case ([ ROLLBACK => 'ready|0' ], [ COMMIT => 'canceled|1' ])
{
	my ($end, $expected) = @$case;
	my $id = sql($s, "SELECT enqueue('$end')");

	sql($s, "BEGIN; SELECT token FROM claim('{$end}')");
	sql($other, "BEGIN; SELECT cancel($id)");
	sql($s, 'ROLLBACK');
	sql($other, $end);
	is(job($s, $id, 'status, attempts'), $expected, "a claim is undone, then a cancel ends in $end");
}
my $token = sql($s, "SELECT token FROM claim('{ROLLBACK}')");
sql($other, "BEGIN; SELECT cancel(id) FROM jobs WHERE handler = 'ROLLBACK'; ROLLBACK");
is(sql($s, "SELECT status, attempts FROM jobs WHERE handler = 'ROLLBACK'"),
	'running|1', 'the next claim stands');

sql($s, q{SELECT create_pool('p', run_while => $$SELECT asyncpool.spawn('SELECT 1') <> 0$$)});
becomes($s, q{SELECT run_while_error ~ 'cannot spawn' FROM stat_pools WHERE pool = 'p'},
	't', 'a condition cannot spawn');
sql($s, q{SELECT drop_pool('p')});

# Returns a failed job, a parent, and its child that runs after that failure.
sub family
{
	my ($name, $more) = @_;
	my $failed = sql($s, "SELECT enqueue('$name', max_attempts => 1)");
	my $command = literal("SELECT asyncpool.schedule('SELECT 1', name => '$name', "
		  . "depends_on => ARRAY[$failed], run_if => 'always')$more");
	my $parent = sql($s, "SELECT schedule($command, wait_for_children => true)");

	sql($s, "SELECT fail(token, 'broken') FROM claim('{$name}')");
	becomes($s, "SELECT status FROM jobs WHERE name = '$name'", 'ok', "$name: the child runs");
	return ($failed, $parent, sql($s, "SELECT id FROM jobs WHERE name = '$name'"));
}

for my $case (
	[ ok => '', 'ok' ],
	[ failed => ", asyncpool.schedule('SELECT 1 / 0')", 'ok' ],
	[ waiting => ", asyncpool.enqueue('never')", 'blocked' ])
{
	my ($status, $more, $expected) = @$case;
	my ($failed, $parent, $child) = family($status, $more);

	becomes($s, "SELECT status FROM jobs WHERE id = $parent", $status, "the parent is $status");
	is(sql($s, "SELECT retry($failed)"), 1, "$status: the dependency is retried");
	is(job($s, $parent, 'status') . '|' . job($s, $child, 'status'),
		"$status|$expected", "$status: the child is reset only if its parent can wait for it");
}

done_testing();
