# A default pool against fixed sizes and the plain hill climber.
#
# To stay within minutes, every fixed size runs once, and only the best on a
# steady workload is measured again in rounds beside the default pool.  The
# climber has rounds only where a target names it.
use strict;
use warnings;

use List::Util qw(max min reduce sum);

use Bench::Measure qw(interleave median);
use Bench::Process qw(processors);
use Bench::Report qw(figure heading number plot ratio);
use Bench::Server qw(restart_server);
use Bench::Sizing qw($MAX_WORKERS run_pool);

my @SIZES = (1, 2, 4, 8, 16, 32, 64);
my %seconds = (screening => 0.4, warm => 1, cold => 5, phase => 2);
$_ *= $ENV{SCALE} for values %seconds;

# Sleep for some milliseconds, then count some rows.
sub workload
{
	my ($name, $ms, $rows) = @_;
	my $sleep = $ms ? "PERFORM pg_sleep($ms / 1e3);" : '';

	return {
		name => $name,
		body => "$sleep INSERT INTO sink SELECT count(*) FROM (SELECT generate_series(1, $rows)) g",
		ceiling => 1 / max($ms / 1e3 / $MAX_WORKERS, $rows / 2e8 / processors())
	};
}

my $sleeping = workload('Sleeping 20 ms', 20, 0);
my $computing = workload('Counting 20,000 rows', 0, 20_000);
my $mixed = workload('Sleeping 5 ms, counting 10,000 rows', 5, 10_000);
my $hot = { name => 'Updating one hot row', body => 'UPDATE hot SET n = n + 1', ceiling => 120_000 };
my @phases = ($sleeping, $computing, $mixed, $hot);
my @PHASE_NAMES = ('sleeping', 'computing', 'part of each', 'one hot row');
my @other_durations = (
	workload('Sleeping 80 ms', 80, 0),
	workload('Counting 300,000 rows', 0, 300_000),
	workload('Sleeping 1 ms, counting 2,000 rows', 1, 2000));

# Rows of the second table: a label, and a figure for each size.
my @by_size;

sub best_size
{
	my ($label, $score_of) = @_;
	my %scores = map { $_ => $score_of->($_) } @SIZES;

	push @by_size, [ $label, map { number($_) } @scores{@SIZES} ];
	my $best = reduce { $scores{$a} >= $scores{$b} ? $a : $b } @SIZES;
	return ($best, $scores{$best});
}

sub steady
{
	my ($workload, $policy, $length) = @_;
	my $run = run_pool($policy, $seconds{$length}, $workload);
	my @trace = $run->{trace}->@*;
	my @end = @trace[ 0.6 * @trace .. $#trace ];

	return {
		rate => $run->{rates}[0],
		size => median([ map { $_->{target_workers} } @end ]),
		processes => median([ map { $_->{workers} } @end ])
	};
}

sub compare_steady
{
	my ($workload) = @_;
	my ($best, $rate) = best_size("$workload->{name}, jobs/s",
		sub { steady($workload, $_[0], 'screening')->{rate} });

	$workload->{ceiling} = min($workload->{ceiling}, 2 * $rate);
	my @climber = (climber => sub { steady($workload, 'climber', 'cold') });
	my ($fixed, $ours, $climber) = interleave(
		fixed => sub { steady($workload, $best, 'warm') },
		ours => sub { steady($workload, 'default', 'cold') },
		$workload == $sleeping ? @climber : ())->@{qw(fixed ours climber)};

	$workload->{best_rate} = median($fixed->{rate});
	if (grep { $_ == $workload } @phases)
	{
		local $ENV{ROUNDS} = 1;
		$climber //= interleave(@climber)->{climber};
	}

	figure("**$workload->{name}**: best fixed pool ($best), warm", $fixed->{rate}, 'jobs/s');
	figure('… plain climber, from cold', $climber->{rate}, 'jobs/s') if $climber;
	figure('… default pool, from cold', $ours->{rate}, 'jobs/s');
	ratio('… against the best fixed pool', $ours->{rate}, $fixed->{rate}, '%', 'at least' => 90);
	ratio('… against the climber', $ours->{rate}, $climber->{rate}, '×', 'at least' => 2)
	  if $workload == $sleeping;
	figure('… size that it settles at', $ours->{size}, 'workers',
		$workload == $computing ? ('at most' => 2 * processors()) : ());
	figure('… processes, idle ones included', $ours->{processes}, 'workers')
	  if $workload == $computing;
	return;
}

# A plain count of jobs weighs little but the phase with the shortest ones, so
# there is also a score: the mean of the phases' shares of their best steady rates.
sub switching
{
	my ($policy) = @_;
	my $run = run_pool($policy, $seconds{phase}, @phases);
	my @trace = $run->{trace}->@*;

	$trace[$_]{share} = 100 * $trace[$_]{rate} / $phases[ $_ * @phases / @trace ]{best_rate}
	  for keys @trace;
	return {
		score => sum(map { 100 * $run->{rates}[$_] / $phases[$_]{best_rate} } keys @phases) / @phases,
		rate => sum($run->{rates}->@*) / @phases,
		trace => [ map { [ $_->@{qw(time workers target_workers share)} ] } @trace ]
	};
}

sub compare_switching
{
	my %screened;
	my ($best, $score) = best_size('Switching, score in %',
		sub { ($screened{ $_[0] } = switching($_[0]))->{score} });
	my $ours = interleave(ours => sub { switching('default') })->{ours};
	my $climber = switching('climber');

	push @by_size, [ 'Switching, jobs/s', map { number($screened{$_}{rate}) } @SIZES ];
	figure("**Switching every $seconds{phase} s**: best fixed pool ($best), score", [$score], '%');
	figure('… plain climber, score', [ $climber->{score} ], '%');
	figure('… default pool, score', $ours->{score}, '%');
	ratio('… against the best fixed pool', $ours->{score}, [$score], '×', over => 1);

	my $most = reduce { $screened{$a}{rate} >= $screened{$b}{rate} ? $a : $b } @SIZES;
	figure("… best fixed pool by plain count ($most)", [ $screened{$most}{rate} ], 'jobs/s');
	figure('… default pool, plain count', $ours->{rate}, 'jobs/s');
	ratio('… against that fixed pool', $ours->{rate}, [ $screened{$most}{rate} ], '×', over => 1);

	my @by_score = sort { $ours->{score}[$a] <=> $ours->{score}[$b] } keys $ours->{score}->@*;
	my @labels = map { [ ($_ + 0.5) * $seconds{phase}, $PHASE_NAMES[$_] ] } keys @phases;
	plot('scaling', $ours->{trace}[ $by_score[ $#by_score / 2 ] ]->@*,
		[], $climber->{trace}->@*, [], @labels);
	return;
}

restart_server(max_worker_processes => $MAX_WORKERS + 8);
heading('Pool sizing');
compare_steady($_) for @phases;
compare_switching();
compare_steady($_) for @other_durations;

print "\n";
print '| ', join(' | ', @$_), " |\n"
  for [ 'Fixed pools, one run each', @SIZES ], [ '---', ('--:') x @SIZES ], @by_size;
