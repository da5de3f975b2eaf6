# A snapshot that is held through 500,000 jobs keeps every dead row alive, which
# slows down a queue that finds its work in a table.  The work for each job is
# measured in pages read, since time depends on the machine.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $batch = 50_000;
my $node = new_node('main', conf => "autovacuum = off\nmax_wal_size = 4GB");
my ($admin, $holder) = (session($node), session($node));

sql($admin,
	q{SELECT asyncpool.alter_pool('default', min_workers => 2, max_workers => 2)});
sql($holder, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM asyncpool.jobs');

my $journal = q{schemaname = 'asyncpool' AND relname IN ('job', 'job_state')};
my @pages = (0);

for my $round (1 .. 10)
{
	my $seconds = seconds_for(
		sub {
			sql(
				$admin, qq{
				SELECT count(asyncpool.schedule('SELECT \$1', n))
				FROM generate_series(1, $batch) n;
				SELECT asyncpool.drain();
				SELECT pg_stat_force_next_flush()});
		});

	note "round $round: $batch jobs in $seconds s";
	next unless grep { $round == $_ } 1, 9, 10;

	# Each process reports its reads together with its writes.
	poll_sql($admin, "SELECT sum(n_tup_ins) FROM pg_stat_all_tables WHERE $journal",
		2 * $round * $batch);
	$pages[$round] = sql(
		$admin, qq{
		SELECT sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit)
		FROM pg_statio_all_tables WHERE $journal});
}

my ($first, $last) = map { ($pages[$_] - $pages[ $_ - 1 ]) / $batch } 1, 10;
note "pages a job: $first in the first round, $last in the last";
cmp_ok($last, '<', 2 * $first, 'the work for a job stays level');
is(sql($admin, "SELECT sum(n_dead_tup) FROM pg_stat_all_tables WHERE $journal"),
	0, 'jobs leave no dead rows');
is(sql($admin, 'SELECT jobs_succeeded FROM asyncpool.stat_pools'),
	10 * $batch, 'all of them succeeded');
becomes(
	$admin, q{
	SELECT count(*) FILTER (WHERE backend_type = 'asyncpool worker'),
		count(backend_xmin), count(backend_xid)
	FROM pg_stat_activity WHERE backend_type LIKE 'asyncpool%'},
	'2|0|0', 'idle workers and the launcher hold no snapshot');

done_testing();
