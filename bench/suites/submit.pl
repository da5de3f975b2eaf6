# How fast jobs go in: many in one statement, and one per transaction.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled seconds_for wait_for);
use Bench::Pgbench qw(pgbench script_option);
use Bench::Pool qw($JOB drain graph_sql jobs_sql pool_database);
use Bench::Report qw(figure heading ratio);
use Bench::Server qw(check_equal fresh_database value);
use Bench::SqlPeers qw(queue_database while_polling);

my $CLIENTS = 8;
my $jobs = scaled(100_000);
my $per_client = scaled(2000);

sub bulk
{
	my ($db, $sql, $count_sql) = @_;
	my $seconds = seconds_for(sub { $db->do($sql) });

	check_equal('jobs submitted', value($db, $count_sql), $jobs);
	return { rate => $jobs / $seconds };
}

# The pool is stopped, as the peer has no consumers.  A graph's JSON is built
# beforehand, as a client's would be.
sub bulk_ours
{
	my ($sql, $parents) = @_;
	my $db = pool_database();

	$db->do('SELECT asyncpool.stop()');
	$db->do('CREATE TEMP TABLE graph AS SELECT ' . graph_sql($jobs, $parents) . ' AS jobs')
	  if $parents;
	return bulk($db, $sql, 'SELECT queue_depth FROM asyncpool.stat_pools');
}

# From the clients' first transaction to the end of the last job.
sub end_to_end
{
	my ($db, $statement, $mode, $finish) = @_;
	my $total = $CLIENTS * $per_client;
	my $rate = pgbench($mode, "--client=$CLIENTS", '--jobs=2', "--transactions=$per_client",
		script_option($statement));
	my $seconds = $total / $rate + seconds_for($finish);

	check_equal('rows in sink', value($db, 'SELECT count(*) FROM sink'), $total);
	return { rate => $total / $seconds };
}

sub client_trials
{
	my ($mode) = @_;

	return (
		"ours $mode" => sub {
			my $db = pool_database();
			end_to_end($db, "SELECT asyncpool.schedule($JOB, 1)", $mode, sub { drain($db) });
		},
		"peer $mode" => sub {
			my $db = queue_database();
			my $finish = sub { wait_for($db, 'min(id) IS NULL FROM queue') };
			while_polling(sub { end_to_end($db, "SELECT enqueue($JOB, 1)", $mode, $finish) });
		},
		"bare $mode" => sub {
			end_to_end(fresh_database(), 'INSERT INTO sink(n) VALUES (1)', $mode, sub { });
		});
}

my $graph = 'SELECT count(*) FROM graph, asyncpool.schedule_graph(jobs)';

my $results = interleave(
	peer => sub {
		bulk(queue_database(),
			"SELECT count(enqueue($JOB, i)) FROM generate_series(1, $jobs) i",
			'SELECT count(*) FROM queue');
	},
	rows => sub { bulk_ours(jobs_sql($jobs)) },
	graph => sub { bulk_ours($graph, 'SELECT i / 2 WHERE i > 1') },
	map { client_trials($_) } qw(on off));
my %rates = map { $_ => $results->{$_}{rate} } keys %$results;

heading('Submitting');
figure('PL/pgSQL function that inserts a queue row, once per row', $rates{peer}, 'jobs/s');
figure('`schedule()` once per row', $rates{rows}, 'jobs/s');
ratio('… against that function', @rates{qw(rows peer)}, '×', 'at least' => 1.5);
figure('`schedule_graph()` of a binary tree', $rates{graph}, 'jobs/s');
ratio('… against that function', @rates{qw(graph peer)}, '×', 'at least' => 1);
for my $mode (qw(on off))
{
	my $what = "$CLIENTS clients end to end, `synchronous_commit = $mode`";

	figure("asyncpool, $what", $rates{"ours $mode"}, 'jobs/s');
	figure("`SKIP LOCKED` queue, $what", $rates{"peer $mode"}, 'jobs/s');
	ratio('asyncpool / `SKIP LOCKED`', @rates{ "ours $mode", "peer $mode" }, '×', 'at least' => 2);
	figure('The ceiling: the clients insert the row themselves', $rates{"bare $mode"}, 'rows/s');
}
