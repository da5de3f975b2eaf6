# Workers that die before they start a job are counted and retried ever more
# slowly, and in the end the job fails with the cause.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my ($node, $admin) = job_node('main');
my %session;

for my $role (qw(broken mended))
{
	sql($admin,
		"CREATE ROLE $role LOGIN; GRANT USAGE ON SCHEMA asyncpool TO $role");
	$session{$role} = session($node, user => $role);
	sql($session{$role},
		"ALTER ROLE $role SET local_preload_libraries = 'nope'");
}

my $scheduled = schedule($session{broken}, 'SELECT 1');
my $spawned = spawn($session{broken}, 'SELECT 1');
my $retried = schedule(
	$session{broken}, 'SELECT 1',
	'max_attempts => 2', q{retry_delay => '1h'});
my $spared = schedule($session{mended}, 'SELECT 1');

poll_sql($admin, 'SELECT worker_start_failures >= 4 FROM stat_server');
is(outcome($admin, schedule($admin, 'SELECT 1')),
	'ok', 'other roles are served meanwhile');

sql($admin, 'ALTER ROLE mended RESET ALL');
is(outcome($admin, $spared), 'ok', 'a job runs if the cause is mended in time');
is(job($admin, $spared, 'attempts'), 1, 'and has spent no attempt on it');

is(outcome($admin, $scheduled), 'failed 58P01', 'otherwise it fails');
like(
	job($admin, $scheduled, 'error_message'),
	qr/^could not start a worker for the job: .*nope/,
	'with the cause');
is(outcome($admin, $spawned), 'failed 58P01', 'as does a spawned job');
await_job($admin, $retried, 'error_code IS NOT NULL');
is(job($admin, $retried, 'attempts, finished_at'),
	'1|', 'a job with attempts left is to be retried');

sub deaths
{
	return scalar grep { /ERROR.*nope/ } log_entries($node, 0);
}

cmp_ok(deaths(), '<', 100, 'few workers were started');

# The last of them may still be on its way out.
eventually(sub { deaths() - sql($admin, 'SELECT worker_start_failures FROM stat_server') },
	'eq', 0, 'and each was counted');

done_testing();
