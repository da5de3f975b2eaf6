# Runs a workload on a pool that is fixed, driven by the plain hill climber or
# left to itself, and records workers and throughput over time.
package Bench::Sizing;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(max min sum);
use POSIX qw(ceil);

use Bench::Measure qw(now sleep_until wait_for);
use Bench::Pool qw(jobs_sql pool_database);
use Bench::Server qw(check_equal value);

our @EXPORT_OK = qw($MAX_WORKERS run_pool);

our $MAX_WORKERS = 64;
my $CAPACITY = 1_000_000;
my $TICK = 0.1;

# Every job calls work(), so replacing it switches the whole backlog at once.
sub set_work
{
	my ($db, $workload) = @_;

	$db->do(<<~"SQL");
		CREATE OR REPLACE FUNCTION work() RETURNS void LANGUAGE plpgsql
		AS 'BEGIN $workload->{body}; END'
		SQL
	return;
}

sub fix_size
{
	my ($db, $size) = @_;

	$db->do("SELECT asyncpool.alter_pool('default', min_workers => $size, max_workers => $size)");
	return;
}

# One worker more or fewer every tick; turn round when throughput falls.
sub hill_climber
{
	my ($db) = @_;
	my ($size, $step, $last_rate) = (2, 1, 0);

	fix_size($db, $size);
	return sub {
		my ($rate) = @_;

		$step = -$step if $rate < $last_rate;
		$last_rate = $rate;
		$size = max(1, min($MAX_WORKERS, $size + $step));
		fix_size($db, $size);
	};
}

sub look
{
	my ($db) = @_;
	my $pool = $db->selectrow_hashref(
		'SELECT jobs_succeeded AS done, ready, workers, target_workers FROM asyncpool.stat_pools');

	return { %$pool, time => now() };
}

sub rate
{
	my ($from, $to) = @_;

	return ($to->{done} - $from->{done}) / ($to->{time} - $from->{time});
}

# Returns nothing if the backlog runs out.
sub run_backlog
{
	my ($backlog, $policy, $ticks, @workloads) = @_;
	my $db = pool_database();
	my $fixed = $policy =~ /^\d+$/;
	my (@rates, @trace);

	$db->do('CREATE TABLE hot AS SELECT 0 AS n; SELECT asyncpool.stop()');
	set_work($db, $workloads[0]);
	$db->do(jobs_sql($backlog, q{'SELECT work()'}));
	$db->do('SET synchronous_commit = off');
	fix_size($db, $policy) if $fixed;
	my $steer = $policy eq 'climber' && hill_climber($db);

	my $previous = look($db);
	$db->do('SELECT asyncpool.start()');
	if ($fixed)
	{
		wait_for($db, <<~"SQL");
			count(*) >= $policy OR (SELECT ready = 0 FROM asyncpool.stat_pools)
			FROM asyncpool.stat_workers WHERE jobs_run > 0
			SQL
		$previous = look($db);
	}
	my $began = $previous->{time};

	for my $workload (@workloads)
	{
		my $first = $previous;

		set_work($db, $workload) if @rates;
		for (1 .. $ticks)
		{
			sleep_until($began + (@trace + 1) * $TICK);
			my $pool = look($db);
			my $rate = rate($previous, $pool);

			return unless $pool->{ready};
			$steer->($rate) if $steer;
			push @trace, { %$pool, time => $pool->{time} - $began, rate => $rate };
			$previous = $pool;
		}
		push @rates, rate($first, $previous);
	}

	$db->do('SELECT asyncpool.stop()');
	check_equal('failed jobs', value($db, 'SELECT jobs_failed FROM asyncpool.stat_pools'), 0);
	check_equal('effects of the jobs',
		value($db, 'SELECT n + (SELECT count(*) FROM sink) FROM hot'),
		value($db, 'SELECT jobs_succeeded FROM asyncpool.stat_pools'));
	return { rates => \@rates, trace => \@trace };
}

# run_pool(POLICY, SECONDS, WORKLOAD...) gives each workload so many seconds.
# The policy is 'default', 'climber' or a fixed size.  The first two start
# cold; a fixed pool is timed once its workers are up.  A workload has a body,
# and a ceiling on its rate by which the backlog is sized.
sub run_pool
{
	my ($policy, $seconds, @workloads) = @_;
	my $ticks = max(1, int($seconds / $TICK + 0.5));
	my $backlog =
	  2 * $MAX_WORKERS + ceil(($ticks * $TICK + 0.5) * sum map { $_->{ceiling} } @workloads);

	for my $factor (1, 4, 16)
	{
		my $run = run_backlog(min($factor * $backlog, $CAPACITY), $policy, $ticks, @workloads);

		return $run if $run;
	}
	die "the backlog ran out\n";
}

1;
