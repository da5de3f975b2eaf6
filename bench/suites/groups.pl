# Groups: a quiet one beside another's backlog, and the cost of having many.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled);
use Bench::Pool qw($JOB jobs_sql pool_database pool_drain);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(value);

my $backlog = scaled(500_000);
my $groups = scaled(100_000);
my $JOB_MS = 20;
my $SLEEP = "'SELECT pg_sleep($JOB_MS / 1000.0)'";

# How many job lengths a job of another group waits to start
sub quiet_wait
{
	my ($db) = @_;
	my $id = value($db, "SELECT asyncpool.schedule('SELECT 1', group_key => 'quiet')");

	$db->do("SELECT asyncpool.wait($id)");
	$db->do('SELECT pg_sleep(random() * 0.04)');
	return value($db,
		"SELECT extract(epoch FROM started_at - submitted_at) * 1000 / $JOB_MS
		 FROM asyncpool.jobs WHERE id = $id");
}

heading('Groups');

my $db = pool_database();
$db->do("SELECT asyncpool.alter_pool('default', max_workers => 1)");
$db->do(jobs_sql($backlog, "$SLEEP, group_key => 'busy'"));
my @waits = sort { $a <=> $b } map { quiet_wait($db) } 1 .. 20;
$db->do('SELECT asyncpool.stop()');
figure('median wait beside a backlog of ' . number($backlog), \@waits, 'job lengths');
figure('longest wait', [ $waits[-1] ], 'job lengths', under => 2);
$db->disconnect;

my $rates = interleave(
	plain => sub { pool_drain($groups) },
	grouped => sub {
		pool_drain($groups, submit => jobs_sql($groups, "$JOB, i, group_key => 'tenant ' || i"));
	});

figure('drain with no groups', $rates->{plain}{rate}, 'jobs/s');
figure('drain with ' . number($groups) . ' groups', $rates->{grouped}{rate}, 'jobs/s');
ratio('share of the usual rate', $rates->{grouped}{rate}, $rates->{plain}{rate}, '%', over => 80);
