# How fast jobs go in, many in one statement.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled seconds_for);
use Bench::Pool qw($JOB graph_sql jobs_sql pool_database);
use Bench::Report qw(figure heading ratio);
use Bench::Server qw(check_equal value);
use Bench::SqlPeers qw(queue_database);

my $jobs = scaled(100_000);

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

my $graph = 'SELECT count(*) FROM graph, asyncpool.schedule_graph(jobs)';

my $results = interleave(
	peer => sub {
		bulk(queue_database(),
			"SELECT count(enqueue($JOB, i)) FROM generate_series(1, $jobs) i",
			'SELECT count(*) FROM queue');
	},
	rows => sub { bulk_ours(jobs_sql($jobs)) },
	graph => sub { bulk_ours($graph, 'SELECT i / 2 WHERE i > 1') });
my %rates = map { $_ => $results->{$_}{rate} } keys %$results;

heading('Submitting');
figure('PL/pgSQL function that inserts a queue row, once per row', $rates{peer}, 'jobs/s');
figure('`schedule()` once per row', $rates{rows}, 'jobs/s');
ratio('… against that function', @rates{qw(rows peer)}, '×', 'at least' => 1.5);
figure('`schedule_graph()` of a binary tree', $rates{graph}, 'jobs/s');
ratio('… against that function', @rates{qw(graph peer)}, '×', 'at least' => 1);
