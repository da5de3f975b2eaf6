# Looking up one job, task or pool among two million scheduled jobs and a
# hundred thousand finished spawned ones.  The two sides cannot be interleaved,
# since a server's databases share its queue's memory.
use strict;
use warnings;

use List::Util qw(pairkeys pairmap);

use Bench::Measure qw(call_time interleave scaled);
use Bench::Pool qw($JOB drain jobs_sql pool_database);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(check_equal check_sink value);

my $PROBES = 10;
my $million = scaled(1_000_000);

# Add a small task that has finished and one that is pending, and return the
# statements that look at them.
sub add_probes
{
	my ($db) = @_;
	my %id;

	for my $task (qw(finished pending))
	{
		my $delay = $task eq 'pending' ? '1 day' : '0';

		$db->do(jobs_sql($PROBES, "'SELECT 1', task => '$task', run_at => now() + '$delay'"));
		$id{$task} = value($db, "SELECT (asyncpool.task('$task'))[1]");
	}
	drain($db);
	return (
		(
			map {
				(
					"`status()`, $_ job" => "PERFORM asyncpool.status($id{$_})",
					"`jobs WHERE id = …`, $_ job" =>
					  "PERFORM * FROM asyncpool.jobs WHERE id = $id{$_}",
					"`task()`, $PROBES $_ jobs" => "PERFORM asyncpool.task('$_')")
			} qw(pending finished)),
		'`stat_pools`' => 'PERFORM * FROM asyncpool.stat_pools');
}

sub time_lookups
{
	my ($db, @lookups) = @_;
	my $trial = sub { +{ pairmap { $a => call_time($db, $b, 0.1) } @lookups } };

	return interleave(times => $trial)->{times};
}

my $db = pool_database();
my @lookups = add_probes($db);
my $empty = time_lookups($db, @lookups);

$db = pool_database();
$db->do(jobs_sql($million, "$JOB, i, task => 'done'"));
drain($db);
check_sink($db, $million);
@lookups = add_probes($db);
$db->do('SELECT asyncpool.stop()');
$db->do(jobs_sql($million - $PROBES, "$JOB, i, task => 'waiting'"));
check_equal('pending jobs', value($db, 'SELECT queue_depth FROM asyncpool.stat_pools'), $million);
$db->do("SELECT asyncpool.create_pool('spawning')");
$db->do(<<~"SQL");
	SELECT asyncpool.wait(array_agg(asyncpool.spawn('SELECT 1', pool => 'spawning')))
	FROM generate_series(1, $million / 10)
	SQL
my $full = time_lookups($db, @lookups);

heading('Look-ups with ' . number($million) . ' jobs pending and as many finished');
for my $label (pairkeys @lookups)
{
	figure($label, $full->{$label}, 'µs');
	ratio('… against an empty queue', $full->{$label}, $empty->{$label}, '×', under => 2);
}
