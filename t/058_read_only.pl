# While default_transaction_read_only is on, scheduled jobs wait quietly.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main');
my $admin = session($node);

create_ledger($admin);

my %switch = (
	server => sub { configure($node, 'default_transaction_read_only', $_[0]) },
	database => sub {
		sql($admin,
			$_[0] eq 'on'
			? 'ALTER DATABASE postgres SET default_transaction_read_only = on'
			: 'ALTER DATABASE postgres RESET default_transaction_read_only');
	});

# The administrator's own session stays writable.
sql($admin, 'SET default_transaction_read_only = off');

for my $scope (sort keys %switch)
{
	sql(
		$admin, q{
		SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'));
		SELECT asyncpool.stop()});
	schedule_marks($admin, $scope, 20);

	my $position = log_position($node);
	my $started = 'SELECT workers_started FROM asyncpool.stat_pools';
	my $started_before = sql($admin, $started);

	$switch{$scope}->('on');
	sql($admin, 'SELECT asyncpool.start()');

	my $jobs = qq{
		SELECT status, wait_reason, attempts, count(*) FROM asyncpool.jobs
		WHERE task = '$scope' GROUP BY 1, 2, 3};
	becomes($admin, $jobs, 'ready|read_only|0|20',
		"$scope: the jobs wait, and say why");
	is( sql($node, q{SELECT asyncpool.result_json(asyncpool.spawn('SELECT 1 AS n'))}),
		'[{"n": 1}]',
		"$scope: spawned jobs still run");

	is(sql($admin, "SELECT asyncpool.wait(asyncpool.task('$scope'), '2.5s')"),
		'f', "$scope: they go on waiting");
	is(sql($admin, 'SELECT ready, oldest_ready_age IS NULL FROM asyncpool.stat_pools'),
		'20|f', "$scope: stat_pools shows the backlog");
	is(sql($admin, $jobs), 'ready|read_only|0|20', "$scope: no attempt is spent");
	cmp_ok(scalar(log_entries($node, $position)),
		'<=', 10, "$scope: the log stays short");
	cmp_ok(sql($admin, $started) - $started_before,
		'<=', 10, "$scope: workers do not restart in a loop");
	is(sqlstate($node, q{SELECT asyncpool.schedule('SELECT 1')}),
		'25006', "$scope: schedule() is refused");

	$switch{$scope}->('off');
	sql($admin, "SELECT asyncpool.wait(asyncpool.task('$scope'))");
	is(tally($admin, $scope), '20|20', "$scope: work resumes by itself");
}

done_testing();
