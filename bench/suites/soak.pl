# Five minutes at full rate.  A size is level if its peak in the last fifth of
# the run is at most a tenth above its peak in the middle fifth.
use strict;
use warnings;

use List::Util qw(max);
use Time::HiRes qw(sleep);

use Bench::Measure qw(now);
use Bench::Pool qw($JOB drain jobs_sql pool_database);
use Bench::Process qw(private_megabytes);
use Bench::Report qw(figure heading number plot ratio);
use Bench::Server qw(check_sink value);

my $BATCH = 10_000;
my $BACKLOG = 100_000;
my $seconds = 300 * $ENV{SCALE};

# The client backend is the submitter.
my @processes = ((map { "asyncpool $_" } qw(launcher worker maintenance)), 'client backend');
my @sizes = ('Journal with its indexes', 'Shared memory', @processes);

sub sample
{
	my ($db) = @_;
	my %sample = map { $_ => 0 } @processes;

	@sample{ 'done', @sizes[ 0, 1 ] } = $db->selectrow_array(<<~'SQL');
		SELECT jobs_succeeded,
			(pg_total_relation_size('asyncpool.job') +
			 pg_total_relation_size('asyncpool.job_state')) / 2^20,
			memory_bytes / 2^20
		FROM asyncpool.stat_pools, asyncpool.stat_server
		SQL
	for my $row ($db->selectall_array('SELECT backend_type, pid FROM pg_stat_activity'))
	{
		my ($type, $pid) = @$row;

		next unless exists $sample{$type};
		$sample{$type} = max($sample{$type}, private_megabytes($pid) // 0);
	}
	return \%sample;
}

sub fifth
{
	my ($samples, $which) = @_;

	return grep { int(5 * $_->{time} / $seconds) + 1 == $which } @$samples;
}

sub rate
{
	my @samples = @_;
	my ($from, $to) = @samples[ 0, -1 ];

	return ($to->{done} - $from->{done}) / ($to->{time} - $from->{time});
}

my $db = pool_database();
my ($submitted, $began, @samples) = (0, now());

while ((my $time = now() - $began) < $seconds)
{
	push @samples, { time => $time, sample($db)->%* } if $time >= @samples * $seconds / 150;
	if (value($db, 'SELECT queue_depth FROM asyncpool.stat_pools') < $BACKLOG)
	{
		$db->do(jobs_sql($BATCH, "$JOB, $submitted + i"));
		$submitted += $BATCH;
	}
	else
	{
		sleep 0.02;
	}
}
drain($db);
check_sink($db, $submitted);

heading(number($seconds) . ' seconds at full rate');
figure('Jobs submitted and run', [$submitted], '');
figure('Rate in the first fifth, submission included', [ rate(fifth(\@samples, 1)) ], 'jobs/s');
figure('Rate in the last fifth', [ rate(fifth(\@samples, 5)) ], 'jobs/s');
ratio('… against the first', [ rate(fifth(\@samples, 5)) ], [ rate(fifth(\@samples, 1)) ],
	'%', 'at least' => 95);
for my $size (@sizes)
{
	my ($middle, $end) = map { [ max map { $_->{$size} } fifth(\@samples, $_) ] } 3, 5;
	my $label = (grep { $_ eq $size } @processes) ? "Private memory, largest $size" : $size;

	figure("$label: peak in the last fifth", $end, 'MB');
	ratio('… against the middle fifth', $end, $middle, '×', 'at most' => 1.1) if $middle->[0];
}
plot('soak',
	map { [ $samples[$_]{time}, rate(@samples[ $_ - 1, $_ ]), $samples[$_]->@{@sizes} ] }
	  1 .. $#samples);
