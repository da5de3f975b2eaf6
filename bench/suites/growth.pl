# How costs grow.  Each is measured at two sizes, ten times apart.  Work that is
# ten times as much should cost about ten times as much, and work that merely
# has more around it should cost the same.
use strict;
use warnings;

use List::Util qw(max min);

use Bench::Measure qw(call_time interleave median scaled seconds_for wait_for);
use Bench::Pool qw(hold_snapshot jobs_sql pool_database);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(check_equal new_session restart_server send_query value);

# Bounds on the ratio of the two costs
my ($LINEAR, $FLAT) = (15, 2);

my $FAR_OFF = q{'SELECT 1', run_at => now() + '1 day'};

sub sizes
{
	my ($small) = @_;

	return (scaled($small), 10 * scaled($small));
}

# report(LABEL, UNIT, BOUND, SIZE => COSTS, SIZE => COSTS).  The label has a %s
# for the size.
sub report
{
	my ($label, $unit, $bound, $small, $small_costs, $large, $large_costs) = @_;

	figure(sprintf($label, number($small)), $small_costs, $unit);
	figure(sprintf($label, number($large)), $large_costs, $unit);
	ratio('… the larger against the smaller', $large_costs, $small_costs, '×', under => $bound);
	return;
}

# compare(LABEL, UNIT, BOUND, SMALL SIZE, TRIAL).  The trial gets a session of a
# new database and a size, and returns a cost.
sub compare
{
	my ($label, $unit, $bound, $small, $trial) = @_;
	my @sizes = sizes($small);
	my $results = interleave(
		map {
			my $size = $_;

			$size => sub { +{ cost => $trial->(pool_database(), $size) } }
		} @sizes);

	report($label, $unit, $bound, map { $_ => $results->{$_}{cost} } @sizes);
	return;
}

# For states that take long to build: grow(SESSION, FROM, TO) makes a database
# larger, and each measure, [LABEL, UNIT, BOUND, TRIAL], is taken at both sizes.
sub compare_as_it_grows
{
	my ($small, $grow, @measures) = @_;
	my @sizes = sizes($small);
	my $db = pool_database();
	my ($reached, %costs) = (0);

	for my $size (@sizes)
	{
		$grow->($db, $reached + 1, $size);
		$reached = $size;
		for my $measure (@measures)
		{
			$costs{$measure}{$size} = [ map { $measure->[3]->($db, $size) } 1 .. $ENV{ROUNDS} ];
		}
	}
	for my $measure (@measures)
	{
		report(@$measure[ 0 .. 2 ], map { $_ => $costs{$measure}{$_} } @sizes);
	}
	return;
}

sub milliseconds
{
	my ($db, $sql) = @_;

	return 1000 * seconds_for(sub { $db->do($sql) });
}

sub first_call
{
	my ($arguments) = @_;
	my @times;

	for (1 .. 5)
	{
		my $db = new_session();

		$db->do('SET synchronous_commit = off');
		push @times, milliseconds($db, "SELECT asyncpool.schedule($arguments)");
	}
	return median(\@times);
}

sub fan_in
{
	my ($db, $parents) = @_;
	my $id = value($db, <<~"SQL");
		SELECT asyncpool.schedule(
			'SELECT count(asyncpool.dependency(n::text)) FROM generate_series(1, $parents) n',
			depends_on => array_agg(asyncpool.schedule('SELECT 1', name => i::text)))
		FROM generate_series(1, $parents) i
		SQL

	check_equal('dependencies found',
		value($db, "SELECT * FROM asyncpool.result($id) AS t(n bigint)"), $parents);
	return value($db, <<~"SQL");
		SELECT 1000 * extract(epoch FROM finished_at - started_at) FROM asyncpool.jobs WHERE id = $id
		SQL
}

# Runs a command until it has failed that many times, and returns how long that took.
sub fail_repeatedly
{
	my ($db, $command, $attempts, $logged) = @_;
	my $id = value($db, <<~"SQL");
		SELECT asyncpool.schedule($command, max_attempts => $attempts, retry_delay => '0',
			settings => '{"asyncpool.log_failures": $logged}')
		SQL
	my $time = milliseconds($db, "SELECT asyncpool.wait($id, raise_error => false)");

	check_equal('attempts', value($db, "SELECT attempts FROM asyncpool.jobs WHERE id = $id"),
		$attempts);
	return $time;
}

sub attempts_under_old_snapshot
{
	my ($db, $attempts) = @_;
	my $holder = hold_snapshot();

	return fail_repeatedly($db, q{'SELECT 1 / 0'}, $attempts, 'false');
}

sub many_tasks
{
	my ($db, $tasks) = @_;

	$db->do('SELECT asyncpool.stop()');
	return milliseconds($db, <<~"SQL");
		SELECT count(*) FROM generate_series(1, $tasks) i,
			asyncpool.schedule_graph('[{"command": "SELECT 1"}]', task => 'task ' || i)
		SQL
}

sub log_of_failures
{
	my ($db, $kilobytes) = @_;
	my $before = -s $ENV{SERVER_LOG};

	fail_repeatedly($db, "'SELECT 1 / 0 -- ' || repeat('x', $kilobytes * 1000)", 5, 'true');
	return ((-s $ENV{SERVER_LOG}) - $before) / 1000;
}

# A transaction holds a lock on each pool that it creates.
sub add_pools
{
	my ($db, $from, $to) = @_;

	for (my $first = $from; $first <= $to; $first += 500)
	{
		$db->do(<<~"SQL");
			SELECT asyncpool.create_pool('pool ' || i, min_workers => 0)
			FROM generate_series($first, least($first + 499, $to)) i
			SQL
	}
	return;
}

# While another session reads stat_pools over and over, how long does a call
# that needs the scheduler's lock have to wait?  The very longest waits are the
# operating system's doing, so this takes the fifth longest.
sub stall_beside_reader
{
	my ($db) = @_;
	my $seconds = max(0.05, 0.4 * $ENV{SCALE});
	my $id = value($db, "SELECT asyncpool.schedule($FAR_OFF)");
	my $reader = new_session();

	$db->do(<<~'SQL');
		CREATE OR REPLACE FUNCTION call_times(job bigint, seconds float8) RETURNS SETOF bigint
		LANGUAGE plpgsql AS $$
		DECLARE
			began bigint := micros();
			previous bigint := began;
		BEGIN
			WHILE previous - began < seconds * 1e6 LOOP
				PERFORM asyncpool.status(job) FROM generate_series(1, 10);
				RETURN NEXT micros() - previous;
				previous := micros();
			END LOOP;
		END
		$$
		SQL
	$reader->do('SELECT count(*) FROM asyncpool.stat_pools');
	send_query($reader, <<~"SQL");
		DO \$\$ BEGIN
			WHILE clock_timestamp() < now() + '$seconds s' LOOP
				PERFORM count(*) FROM asyncpool.stat_pools;
			END LOOP;
		END \$\$
		SQL
	my $stall = value($db, <<~"SQL");
		SELECT min(t) FROM (SELECT t FROM call_times($id, $seconds) t ORDER BY t DESC LIMIT 5) longest
		SQL
	$reader->pg_result;
	return $stall;
}

# Every pool wants a worker, and they take turns at the few slots that there are.
sub time_for_each_turn
{
	my ($db, $pools) = @_;
	my $turns = max(2, scaled(300));

	$db->do('TRUNCATE sink');
	$db->do(
		jobs_sql($pools, q{'INSERT INTO sink VALUES (micros())', pool => 'pool ' || i, task => 'turns'}));

	# Jobs start while the commit is still publishing the others, which takes
	# longer the more there are.  Leave those out.
	my $skipped = max(0, min(value($db, 'SELECT count(*) FROM sink'), $pools - $turns));

	wait_for($db, "count(*) >= $skipped + $turns FROM sink");
	$db->do("SELECT asyncpool.remove(asyncpool.task('turns'))");
	return value($db, <<~"SQL");
		SELECT (max(n) - min(n)) / 1000.0 / ($turns - 1)
		FROM (SELECT n FROM sink ORDER BY n OFFSET $skipped LIMIT $turns) timed
		SQL
}

heading('Cost at two sizes');

compare('`dependency()` for each of %s parents', 'ms', $LINEAR, 500, \&fan_in);
compare('%s attempts of one job under an old snapshot',
	'ms', $LINEAR, 1_000, \&attempts_under_old_snapshot);
compare('%s calls of `schedule_graph()` in a transaction, a task each',
	'ms', $LINEAR, 4_000, \&many_tasks);
compare('Log of five failures of a command of %s kB', 'kB', $FLAT, 800, \&log_of_failures);

compare_as_it_grows(
	1_000,
	\&add_pools,
	[
		"A session's first call, with %s pools", 'ms', $LINEAR,
		sub { first_call("$FAR_OFF, pool => 'pool $_[1]'") }
	],
	[
		'`schedule()` into the last of %s pools', 'µs', $FLAT,
		sub { call_time($_[0], "PERFORM asyncpool.schedule($FAR_OFF, pool => 'pool $_[1]')", 0.1) }
	],
	[
		'Reading `stat_pools`, with %s pools', 'ms', $LINEAR,
		sub { milliseconds($_[0], 'SELECT count(*) FROM asyncpool.stat_pools') }
	],
	[ 'Wait for the lock meanwhile, with %s pools', 'µs', $FLAT, \&stall_beside_reader ],
	[ "A pool's turn at a worker, while %s want one", 'ms', $FLAT, \&time_for_each_turn ]);

# Shared memory never shrinks, so this starts with none in use.
pool_database();
restart_server();
compare_as_it_grows(
	60_000,
	sub { $_[0]->do(jobs_sql($_[2] - $_[1] + 1, $FAR_OFF)) },
	[
		"A session's first `schedule()`, with %s jobs pending", 'ms', $FLAT,
		sub { first_call($FAR_OFF) }
	]);
