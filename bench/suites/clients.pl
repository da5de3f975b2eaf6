# What a job costs an application that submits one in each transaction.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled seconds_for wait_for);
use Bench::Pgbench qw(pgbench script_option);
use Bench::Pool qw($JOB drain jobs_sql pool_database);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(check_equal fresh_database restart_server value);
use Bench::SqlPeers qw(queue_database while_polling);

my $CLIENTS = 8;
my $SCHEDULE = "SELECT asyncpool.schedule($JOB, 1)";
my $INSERT = 'INSERT INTO sink(n) VALUES (1)';
my %GOALS = (on => 85, off => 70);

my %per_client = (on => scaled(4000), off => scaled(10_000));
my $pending = scaled(500_000);

sub clients
{
	my ($statement, $mode) = @_;

	return pgbench($mode, "--client=$CLIENTS", '--jobs=2',
		"--transactions=$per_client{$mode}", script_option($statement));
}

# From the clients' first transaction to the end of the last job.
sub end_to_end
{
	my ($db, $statement, $mode, $finish) = @_;
	my $total = $CLIENTS * $per_client{$mode};
	my $rate = clients($statement, $mode);
	my $seconds = $total / $rate + seconds_for($finish);

	check_equal('rows in sink', value($db, 'SELECT count(*) FROM sink'), $total);
	return { rate => $total / $seconds };
}

sub end_to_end_trials
{
	my ($mode) = @_;

	return (
		"peer $mode" => sub {
			my $db = queue_database();
			my $finish = sub { wait_for($db, 'min(id) IS NULL FROM queue') };
			while_polling(sub { end_to_end($db, "SELECT enqueue($JOB, 1)", $mode, $finish) });
		},
		"row $mode" => sub {
			my $db = queue_database();
			my $rate = clients("INSERT INTO queue (command, n) VALUES ($JOB, 1) RETURNING id", $mode);
			check_equal('rows queued', value($db, 'SELECT count(*) FROM queue'),
				$CLIENTS * $per_client{$mode});
			return { rate => $rate };
		},
		"ours $mode" => sub {
			my $db = pool_database();
			end_to_end($db, $SCHEDULE, $mode, sub { drain($db) });
		},
		"bare $mode" => sub { end_to_end(fresh_database(), $INSERT, $mode, sub { }) });
}

# One client sends schedule(), and then a plain INSERT, as text.  The pool is
# stopped, so that only the call is timed.
sub one_client
{
	my ($backlog, $mode, $calls, @options) = @_;
	my $db = pool_database();

	$db->do('SELECT asyncpool.stop()');
	$db->do(jobs_sql($backlog));
	$db->do($_) for 'VACUUM', 'CHECKPOINT';
	my ($ours, $bare) = map {
		pgbench($mode, '--protocol=simple', "--transactions=$calls", @options, script_option($_))
	} $SCHEDULE, $INSERT;

	check_equal('jobs submitted',
		value($db, 'SELECT queue_depth FROM asyncpool.stat_pools'), $backlog + $calls);
	check_equal('rows in sink', value($db, 'SELECT count(*) FROM sink'), $calls);
	return { ours => $ours, bare => $bare };
}

sub report_one_client
{
	my ($what, $rates) = @_;

	figure("`schedule()`, $what", $rates->{ours}, 'calls/s');
	figure('`INSERT`, likewise', $rates->{bare}, 'calls/s');
	ratio('`schedule()` / `INSERT`', $rates->@{qw(ours bare)}, '×', 'at least' => 0.85);
	return;
}

sub connecting
{
	my (%settings) = @_;

	restart_server(%settings);
	return one_client($pending, 'on', scaled(300), '--connect');
}

my $results = interleave(
	(map { end_to_end_trials($_) } qw(on off)),
	'unprepared on' => sub { one_client(0, 'on', scaled(3000)) },
	'unprepared off' => sub { one_client(0, 'off', scaled(15_000)) },
	preloaded => sub { connecting(shared_preload_libraries => 'asyncpool') },
	'not preloaded' => sub { connecting() });

heading('One job a transaction');
for my $mode (qw(on off))
{
	my $what = "$CLIENTS clients end to end, `synchronous_commit = $mode`";
	my ($ours, $peer, $bare) = map { $results->{"$_ $mode"}{rate} } qw(ours peer bare);

	figure("asyncpool, $what", $ours, 'jobs/s');
	figure('`SKIP LOCKED` queue, likewise', $peer, 'jobs/s');
	figure('No queue: the clients insert the row themselves', $bare, 'rows/s');
	ratio('asyncpool / `SKIP LOCKED`', $ours, $peer, '×');
	ratio('asyncpool / no queue', $ours, $bare, '%', 'at least' => $GOALS{$mode});
	ratio('Only inserting a queue row, which nothing consumes / no queue',
		$results->{"row $mode"}{rate}, $bare, '%');
}
report_one_client("unprepared, `synchronous_commit = $_`", $results->{"unprepared $_"})
  for qw(on off);
report_one_client('on a new connection, ' . number($pending) . " jobs pending, $_", $results->{$_})
  for 'preloaded', 'not preloaded';
