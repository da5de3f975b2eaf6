# From submitting a job to its start, on idle, warm workers.  Both ends read
# the system's clock: the submitting statement, and the job as it begins.
use strict;
use warnings;

use Time::HiRes qw(sleep);

use Bench::Handlers qw(handler_database report_conditions under_conditions);
use Bench::Measure qw(interleave percentile scaled wait_for);
use Bench::NodePeers qw(peer_database peer_label peer_submit_sql while_working);
use Bench::Pool qw($JOB $STAMP_JOB jobs_sql pool_database);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(check_equal value);
use Bench::SqlPeers qw(queue_database while_polling);

my $WARM_UP = scaled(1000);
my $SAMPLES = scaled(1000);
my $GAP = 0.003;
my $delayed = scaled(1_000_000);

sub collect
{
	my ($db, $jobs, $suffix) = @_;

	wait_for($db, "count(*) >= $jobs FROM sink");
	my $times = $db->selectcol_arrayref(
		'WITH d AS (DELETE FROM sink RETURNING n) SELECT n / 1e3 FROM d');
	check_equal('rows in sink', scalar @$times, $jobs);
	return map { ("p$_$suffix" => percentile($times, $_)) } 50, 99;
}

# Percentiles for each of the submitter's synchronous_commit settings.
sub sample
{
	my ($db, $sql, @modes) = @_;
	my $submit = $db->prepare($sql, { pg_prepare_now => 1 });
	my %figures;

	$db->do('SET synchronous_commit = off');

	# Pauses let the workers fall idle, so that they warm up the code for waking.
	for (1 .. $WARM_UP)
	{
		sleep($GAP / 5);
		$submit->execute;
	}
	collect($db, $WARM_UP, '');

	for my $mode (@modes)
	{
		$db->do("SET synchronous_commit = $mode");
		for (1 .. $SAMPLES)
		{
			sleep($GAP * (0.75 + rand 0.5));
			$submit->execute;
		}
		%figures = (%figures, collect($db, $SAMPLES, " $mode"));
	}
	return \%figures;
}

sub node_worker
{
	my ($program, $db, $sql, @modes) = @_;
	my $figures;

	local $ENV{LATENCY} = 1;
	while_working($program, $WARM_UP + @modes * $SAMPLES,
		sub { $figures = sample($db, $sql, @modes) });
	return $figures;
}

sub node_peer
{
	my ($peer, @modes) = @_;

	return node_worker($peer, peer_database($peer),
		peer_submit_sql($peer, q{json_build_object('sent', micros())}), @modes);
}

sub outside
{
	my ($db, $condition) = @_;

	return node_worker('asyncpool', $db,
		q{SELECT asyncpool.enqueue('insert', jsonb_build_object('sent', micros()))},
		'off', $condition eq 'usual' ? 'on' : ());
}

sub outside_by_default
{
	local $ENV{DEFAULTS} = 1;
	return outside(handler_database(), 'defaults');
}

sub skip_locked
{
	my $db = queue_database();

	return while_polling(sub { sample($db, "SELECT enqueue($STAMP_JOB, micros())", 'off') });
}

sub ours
{
	my $db = pool_database();
	my $sql = "SELECT asyncpool.schedule($STAMP_JOB, micros())";
	my $figures = sample($db, $sql, 'off', 'on');

	$db->do(<<~"SQL");
		SELECT asyncpool.schedule($STAMP_JOB, micros(due), run_at => due)
		FROM generate_series(1, $SAMPLES) i,
			LATERAL (SELECT now() + (0.1 + i * $GAP) * interval '1s') AS t(due)
		SQL
	sleep(0.1 + $SAMPLES * $GAP);
	my %lateness = collect($db, $SAMPLES, ' late');

	$db->do("SELECT asyncpool.alter_pool('default', queue_capacity => 2000000)");
	$db->do(jobs_sql($delayed, "$JOB, i, run_at => now() + '1 day' + i * interval '1ms'"));
	my $loaded = sample($db, $sql, 'off');
	check_equal('delayed jobs', value($db, 'SELECT delayed FROM asyncpool.stat_pools'), $delayed);

	return { %$figures, %lateness, map { ("p$_ loaded" => $loaded->{"p$_ off"}) } 50, 99 };
}

my ($ours, $outside, $defaults, $graphile, $boss, $loop) = interleave(
	ours => \&ours,
	outside => sub { under_conditions(\&outside, 'unserved') },
	defaults => \&outside_by_default,
	graphile => sub { node_peer('graphile-worker', 'off', 'on') },
	boss => sub { node_peer('pg-boss', 'off') },
	loop => \&skip_locked)->@{qw(ours outside defaults graphile boss loop)};

my %names = (p50 => 'median', p99 => '99th percentile');
my %commits = (off => 'asynchronous commit', on => 'synchronous commit');

heading('Submit to start');
for my $mode (qw(off on))
{
	for my $p (qw(p50 p99))
	{
		my ($key, $what) = ("$p $mode", "$names{$p}, $commits{$mode}");
		my $handler = $outside->{"$key usual"};

		figure("asyncpool, $what", $ours->{$key}, 'ms');
		figure(peer_label('graphile-worker') . ", $what", $graphile->{$key}, 'ms');
		ratio('asyncpool / graphile-worker',
			$ours->{$key}, $graphile->{$key}, '%', 'at most' => 20);
		figure("asyncpool's Node.js worker, $what", $handler, 'ms');
		ratio('… / graphile-worker', $handler, $graphile->{$key}, '%', 'at most' => 33);
		next if $mode eq 'on';
		report_conditions($outside, $key, 'at most' => 125);
		figure("… with no prefetch, $what", $defaults->{$key}, 'ms');
		figure(peer_label('pg-boss') . ", $what", $boss->{$key}, 'ms');
		figure("`SKIP LOCKED` loop polling every 1 ms, $what", $loop->{$key}, 'ms');
	}
}
figure('asyncpool with ' . number($delayed) . " jobs delayed by a day, $names{$_}",
	$ours->{"$_ loaded"}, 'ms')
  for qw(p50 p99);
ratio('… median, against none delayed', $ours->@{ 'p50 loaded', 'p50 off' }, '×', 'at most' => 1.2);
figure('A delayed job starts late by, median', $ours->{'p50 late'}, 'ms');
figure('A delayed job starts late by, 99th percentile', $ours->{'p99 late'}, 'ms', 'at most' => 5);
