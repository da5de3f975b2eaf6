# What a backlog of heavy jobs does to pgbench's standard transactions.
#
# A single stall of the disk can delay a hundredth of a run's transactions, and
# so decide their 99th percentile.  Therefore one fixed worker and the default
# pool alternate, and each is judged by the median of its runs; the range shows
# the worst.  Everything else is measured once.
use strict;
use warnings;

use List::Util qw(max);

use Bench::Measure qw(now percentile scaled sleep_until);
use Bench::Pgbench qw(pgbench);
use Bench::Pool qw(jobs_sql pool_database);
use Bench::Process qw(processors);
use Bench::Report qw(figure heading ratio);
use Bench::Server qw(restart_server value);

my @CLIENTS = ('--client=' . 4 * processors(), '--jobs=' . processors());
my %seconds = (settling => 1, paced => 4, flat_out => 4);
$_ = scaled($_) for values %seconds;
my $ALTERNATIONS = scaled(5);

my %JOBS = (
	Computing => 'SELECT count(*) FROM (SELECT generate_series($1, $1 + 200000)) g',
	Updating => 'UPDATE wide SET n = n + 1 WHERE id > $1 % 100 * 2000 AND id <= ($1 % 100 + 1) * 2000');

restart_server(max_worker_processes => 2 * processors() + 8);
my $db = pool_database();
system('pgbench --initialize --quiet --scale=' . scaled(10) . ' bench 2>/dev/null') == 0
  or die "pgbench failed\n";
$db->do('CREATE TABLE wide (id integer PRIMARY KEY, n integer) WITH (fillfactor = 45)');
$db->do('INSERT INTO wide SELECT i, 0 FROM generate_series(1, 200000) i');
$db->do($_) for 'VACUUM ANALYZE', 'CHECKPOINT';

sub jobs_done
{
	return value($db, 'SELECT jobs_succeeded FROM asyncpool.stat_pools');
}

# Jobs a second while the action runs.
sub job_rate
{
	my ($action) = @_;
	my ($began, $done) = (now(), jobs_done());

	$action->();
	return (jobs_done() - $done) / (now() - $began);
}

sub job_rate_alone
{
	return job_rate(sub { sleep_until(now() + 1.5 * $ENV{SCALE}) });
}

# Runs the clients at that rate, or flat out for 0.  Gives their rate, their
# latencies in milliseconds without the first moments, and the rate of jobs.
sub with_clients
{
	my ($pace) = @_;
	my $log = "$ENV{WORK}/latency";
	my $time = $seconds{settling} + $seconds{ $pace ? 'paced' : 'flat_out' };
	my @options = ("--time=$time", '--log', "--log-prefix=$log", $pace ? "--rate=$pace" : ());
	my $jobs = job_rate(sub { pgbench('on', @CLIENTS, @options) });
	my @lines;

	for my $path (glob "$log.*")
	{
		open my $file, '<', $path or die "$path: $!\n";
		push @lines, map { [ (split)[ 2, 4, 5 ] ] } <$file>;
		close $file;
		unlink $path;
	}
	my $measured = $time - $seconds{settling};
	my $from = max(map { $_->[1] + $_->[2] / 1e6 } @lines) - $measured;
	my @latencies = map { $_->[0] / 1e3 } grep { $_->[1] + $_->[2] / 1e6 >= $from } @lines;

	return { rate => @latencies / $measured, latencies => \@latencies, jobs => $jobs };
}

# Each figure of one or more runs of with_clients(), as a list by run.
sub summary
{
	my @runs = @_;

	return {
		rate => [ map { $_->{rate} } @runs ],
		median => [ map { percentile($_->{latencies}, 50) } @runs ],
		tail => [ map { percentile($_->{latencies}, 99) } @runs ],
		jobs => [ map { $_->{jobs} } @runs ]
	};
}

sub set_bounds
{
	my ($least, $most) = @_;

	$db->do("SELECT asyncpool.alter_pool('default', $least, $most), asyncpool.start()");
	sleep_until(now() + 0.3 * $ENV{SCALE});
	return;
}

heading('Giving way to clients');
my $top = summary(with_clients(0));
my $pace = int($top->{rate}[0] / 4) + 1;
my $idle = summary(map { with_clients($pace) } 1 .. 3);
figure('Clients alone, flat out', $top->{rate}, 'tps');
figure('… at a quarter of that, median', $idle->{median}, 'ms');
figure('… 99th percentile', $idle->{tail}, 'ms');

for my $name (sort keys %JOBS)
{
	$db->do('SELECT asyncpool.stop()');
	$db->do(jobs_sql(50_000 * processors(), $db->quote($JOBS{$name}) . ", i, task => 'backlog'"));

	my @fixed;
	for my $size (2 * processors(), processors(), 1)
	{
		set_bounds($size, $size);
		push @fixed, job_rate_alone();
	}

	my (@beside_one, @beside_default);
	for (1 .. $ALTERNATIONS)
	{
		set_bounds(1, 1);
		push @beside_one, with_clients($pace);
		set_bounds(1, 64);
		push @beside_default, with_clients($pace);
	}
	my ($one, $paced) = (summary(@beside_one), summary(@beside_default));
	my $flat_out = summary(with_clients(0));
	sleep_until(now() + 2 * $ENV{SCALE});
	my $after = job_rate_alone();

	figure("**$name**, clients at a quarter: median beside one fixed worker", $one->{median}, 'ms');
	figure('… 99th percentile', $one->{tail}, 'ms');
	figure('… that worker does', $one->{jobs}, 'jobs/s');
	ratio('… default pool: median against idle', $paced->{median}, $idle->{median}, '×', 'at most' => 2);
	figure('… 99th percentile', $paced->{tail}, 'ms');
	ratio('… 99th percentile against one worker', $paced->{tail}, $one->{tail}, '×', 'at most' => 1.5);
	ratio('… jobs against one worker', $paced->{jobs}, $one->{jobs}, '%', 'at least' => 60);
	ratio('Clients flat out keep', $flat_out->{rate}, $top->{rate}, '%', 'at least' => 80);
	figure('… and jobs advance at', $flat_out->{jobs}, 'jobs/s', over => 0);
	ratio('2 s after they leave, against the best fixed pool',
		[$after], [ max(@fixed) ], '%', 'at least' => 90);

	$db->do($_)
	  for 'SELECT asyncpool.stop()', q{SELECT asyncpool.cancel(asyncpool.task('backlog'))},
	  'VACUUM', 'CHECKPOINT';
}
