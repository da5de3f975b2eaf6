# The drain rate with graphs, keys, a deep backlog and an old snapshot.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled);
use Bench::Pool qw($JOB jobs_sql pool_drain);
use Bench::Report qw(figure heading number ratio);

my ($jobs, $backlog) = (scaled(100_000), scaled(900_000));

# Label, target as a percentage of the usual rate, and pool_drain's arguments.
my @cases = (
	[ 'Backlog of ' . number($backlog), 80, $backlog ],
	[ 'Old snapshot', 80, $jobs, old_snapshot => 1 ],
	[ '100 chains', 70, $jobs, parents => 'SELECT i - 100 WHERE i > 100' ],
	[ 'Fan-out', 70, $jobs, parents => 'SELECT 1 WHERE i > 1' ],
	[ 'Fan-in', 70, $jobs, parents => "SELECT generate_series(1, i - 1) WHERE i = $jobs" ],
	[
		'Random graph, 3 dependencies a job', 70, $jobs,
		parents => 'SELECT DISTINCT 1 + floor(random() * (i - 1))::integer '
		  . 'FROM generate_series(1, 3) WHERE i > 1'
	],
	[
		'A `dedupe_key` for each job', 70, $jobs,
		submit => jobs_sql($jobs, "$JOB, i, dedupe_key => 'customer ' || i")
	],
	[
		'1,000 values of `serial_key`', 70, $jobs,
		submit => jobs_sql($jobs, "$JOB, i, serial_key => 'customer ' || i % 1000")
	]);

# The machine's speed drifts within a round, so each case has the usual rate
# measured just before it.
sub trial
{
	my ($label, undef, @arguments) = @_;

	return (
		"beside $label" => sub { pool_drain($jobs) },
		$label => sub { pool_drain(@arguments) });
}

my $results = interleave(map { trial(@$_) } @cases);
my %usual = map { $_->[0] => $results->{"beside $_->[0]"}{rate} } @cases;

heading('Graphs, keys and backlogs');
figure('Usual rate, ' . number($jobs) . ' independent jobs',
	[ map { @$_ } values %usual ], 'jobs/s');
for my $case (@cases)
{
	my ($label, $target) = @$case;

	figure($label, $results->{$label}{rate}, 'jobs/s');
	ratio('… of the usual rate', $results->{$label}{rate}, $usual{$label},
		'%', 'at least' => $target);
}
