# Our Node.js library beside the peers, with the same handlers, and what idle
# workers cost.  The suite "latency" has the time from enqueue to handler.
use strict;
use warnings;

use List::Util qw(max min pairs);
use Time::HiRes qw(sleep);

use Bench::Handlers qw(enqueue_sql handler_database report_conditions under_conditions);
use Bench::Measure qw(interleave median scaled wait_for);
use Bench::NodePeers qw(@NODE_PEERS peer_drain peer_label start_node while_working);
use Bench::Process qw(cpu_seconds_during);
use Bench::Report qw(figure heading ratio);
use Bench::Server qw(check_equal fresh_database restart_server value);

my @handlers = (
	nothing => { label => 'a handler that does nothing', jobs => 500_000, target => 5 },
	insert => { label => 'a handler that inserts one row', jobs => 50_000, target => 2 });
my $IDLE_WORKERS = 100;

# The rate of each handler.
sub each_handler
{
	my ($trial) = @_;
	my %rates;

	for my $handler (pairs @handlers)
	{
		local $ENV{HANDLER} = $handler->key;
		$rates{ $handler->key } = $trial->(scaled($handler->value->{jobs}));
	}
	return \%rates;
}

sub ours
{
	my ($db) = @_;

	return each_handler(
		sub {
			my ($jobs) = @_;
			my $succeeded = 'SELECT jobs_succeeded FROM asyncpool.stat_pools';
			my $before = value($db, $succeeded);

			$db->do(enqueue_sql($jobs));
			my $rate = while_working('asyncpool', $jobs);
			die "jobs were not completed\n" if value($db, $succeeded) - $before < $jobs;
			return $rate;
		});
}

sub peer_trial
{
	my ($peer) = @_;

	return $peer => sub {
		each_handler(sub { peer_drain($peer, min($_[0], 50_000))->{rate} });
	};
}

sub without_queue
{
	fresh_database();
	return { insert => while_working('no-queue', scaled(50_000)) };
}

# Percent of one processor, in the server and in the workers, over one period of
# their waits.
sub idle_cost
{
	restart_server(max_connections => 2 * $IDLE_WORKERS);
	my $db = handler_database();
	my ($output, $pid) = start_node('idle', $IDLE_WORKERS);
	my $waiting = q{FROM pg_stat_activity WHERE query ^@ 'CALL asyncpool.await_jobs'};
	my $seconds = scaled(10);

	wait_for($db, "count(*) = $IDLE_WORKERS $waiting AND wait_event_type = 'Extension'");
	check_equal('snapshots', value($db, "SELECT count(backend_xmin) $waiting"), 0);
	my @pids = ($pid, $db->selectcol_arrayref('SELECT pid FROM pg_stat_activity')->@*);
	my $used = cpu_seconds_during(\@pids, sub { sleep $seconds });

	kill 'TERM', $pid;
	close $output or die "the idle workers failed\n";
	return 100 * $used / $seconds;
}

my $results = interleave(
	ours => sub { under_conditions(\&ours) },
	bare => \&without_queue,
	map { peer_trial($_) } @NODE_PEERS);

heading('Workers in Node.js');
for my $pair (pairs @handlers)
{
	my ($key, $handler) = @$pair;
	my $usual = $results->{ours}{"$key usual"};

	figure(peer_label($_) . ", $handler->{label}", $results->{$_}{$key}, 'jobs/s') for @NODE_PEERS;
	figure("asyncpool, $handler->{label}", $usual, 'jobs/s');
	ratio('… against the faster peer',
		$usual, [ max map { median($results->{$_}{$key}) } @NODE_PEERS ],
		'×', 'at least' => $handler->{target});
	report_conditions($results->{ours}, $key);
}
figure('The handler that inserts one row, with no queue', $results->{bare}{insert}, 'jobs/s');
figure("$IDLE_WORKERS idle workers and their backends, of one processor",
	[ idle_cost() ], '%', under => 1);
