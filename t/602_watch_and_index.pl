# CREATE INDEX CONCURRENTLY waits for the end of each transaction that it has
# seen with an old snapshot, and watch() has one whenever it reads the catalogs.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my ($admin, $writer, $locker, $watcher) = map { session($node) } 1 .. 4;

# Until the job waits for a lock, and that is the writer's or another's.
sub await_job_blocked
{
	my ($by_writer) = @_;

	return poll_sql(
		$admin, qq{
		SELECT @{[ $writer->pid ]} = ANY (blockers)
		FROM pg_stat_activity, pg_blocking_pids(pid) blockers
		WHERE backend_type = 'asyncpool worker' AND query ^@ 'CREATE INDEX'
			AND blockers <> '{}'}, $by_writer);
}

sql($admin, 'CREATE TABLE t (n integer) WITH (autovacuum_enabled = off)');
sql($writer, 'BEGIN; INSERT INTO t VALUES (1)');
my $job = sql($admin, q{SELECT asyncpool.schedule('CREATE INDEX CONCURRENTLY ON t (n)')});
await_job_blocked('t');

# A session's first call reads this catalog, after others.
sql($locker, 'BEGIN; LOCK pg_depend');
$watcher->start("CALL asyncpool.watch($job)");
await_blocked($admin, $watcher->pid);
sql($writer, 'COMMIT');
await_job_blocked('f');
sql($locker, 'COMMIT');

is($watcher->finish->{sqlstate}, '00000', 'watch() gets out of the way of the index');
is(sql($admin, "SELECT asyncpool.status($job)"), 'ok', 'and returns when it is built');

sql($watcher, 'SELECT pg_advisory_lock(1)');
$job = sql($admin, q{SELECT asyncpool.schedule('SELECT pg_advisory_lock(1)')});
is(sqlstate($watcher, "CALL asyncpool.watch($job)"),
	'40P01', 'a lock that outlasts transactions is still a deadlock');

done_testing();
