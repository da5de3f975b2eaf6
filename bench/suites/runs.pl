# The view tasks for one run of a million jobs: pending, finished, and beside
# many small runs of other tasks.
use strict;
use warnings;

use Bench::Measure qw(call_time interleave scaled);
use Bench::Pool qw($JOB drain jobs_sql pool_database);
use Bench::Report qw(figure heading number);
use Bench::Server qw(check_equal check_sink value);

my $million = scaled(1_000_000);
my $small_runs = scaled(10_000);
my $ONE = "FROM asyncpool.tasks WHERE task = 'large'";
my $db = pool_database();

sub time_query
{
	my ($label, $from) = @_;
	my $trial = sub { +{ time => call_time($db, "PERFORM * $from", 0.1) } };

	figure($label, interleave(times => $trial)->{times}{time}, 'µs', under => 10_000);
	return;
}

heading('`tasks` for a run of ' . number($million) . ' jobs');

$db->do('SELECT asyncpool.stop()');
$db->do(jobs_sql($million, "$JOB, i, task => 'large'"));
check_equal('pending jobs', value($db, "SELECT pending $ONE"), $million);
time_query('all pending', $ONE);

$db->do('SELECT asyncpool.start()');
drain($db);
check_sink($db, $million);
check_equal('finished jobs', value($db, "SELECT succeeded $ONE"), $million);
time_query('all finished', $ONE);
time_query('with no condition', 'FROM asyncpool.tasks');

$db->do(jobs_sql($small_runs, "'SELECT 1', task => 'small ' || i"));
drain($db);
time_query('beside ' . number($small_runs) . ' other runs', $ONE);
