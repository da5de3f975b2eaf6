# Pools keep their bounds and their rate, grow and shrink.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', conf => 'max_worker_processes = 20');

sub pool
{
	my ($name, $columns) = @_;

	return "SELECT $columns FROM stat_pools WHERE pool = '$name'";
}

is(sql($s, pool('default', 'workers')), 0, 'no worker starts before there is work');

# Each job notes how many are running, itself included.
sql(
	$s, q{
	SELECT create_pool('fixed', 1, 1);
	CREATE TABLE samples (started timestamptz, running integer);
	SELECT count(schedule($$SELECT pg_advisory_xact_lock_shared(1), pg_sleep(0.01);
		INSERT INTO samples SELECT now(), count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1$$,
		pool => 'fixed', task => 'load'))
	FROM generate_series(1, 50000)});
for my $size (1, 5, 2, 10, 1)
{
	sql($s, "SELECT alter_pool('fixed', $size, $size)");

	# Jobs that were running may stay beyond the new size.
	sql($s,
		"SELECT wait(ARRAY(SELECT job_id FROM stat_workers WHERE job_id IS NOT NULL))");
	my $since = sql($s, 'SELECT clock_timestamp()');
	poll_sql($s,
		"SELECT max(running) >= $size AND count(*) > 10 * $size FROM samples WHERE started > '$since'"
	);
	is(sql($s, "SELECT max(running) FROM samples WHERE started > '$since'"),
		$size, "a pool resized to $size reaches that and no more");
}
is(sql($s, pool('fixed', 'jobs_failed + jobs_canceled + jobs_retried')),
	0, 'shrinking interrupted no job');
becomes($s, pool('fixed', 'workers'), 1, 'the workers beyond the size leave');
sql($s, "SELECT cancel(task('load'))");

# No job ever completes, so throughput says nothing.
sql(
	$s, q{
	SELECT create_pool('elastic', 1, 8, idle_timeout => '200ms');
	CREATE TABLE alarm ();
	CREATE PROCEDURE sleep() LANGUAGE plpgsql
		AS 'BEGIN WHILE NOT EXISTS (TABLE alarm) LOOP PERFORM pg_sleep(0.2); END LOOP; END';
	SELECT count(spawn('CALL sleep()', pool => 'elastic', task => 'sleep'))
	FROM generate_series(1, 12)});
poll_sql($s, pool('elastic', 'running'), 8);
is(sql($s, pool('elastic', 'workers, busy_workers, ready, workers_started')),
	'8|8|4|8', 'a pool grows to its maximum behind sleeping jobs');
is( sql(
		$s, "SELECT DISTINCT wait_reason FROM jobs WHERE task = 'sleep' AND status = 'ready'"),
	'pool_busy',
	'the rest wait for it');
is( sql(
		$s, q{
		SELECT max(workers_after), bool_and(reason <> '' AND decided_at <= now() AND workers_before <> workers_after)
		FROM stat_scaling WHERE pool = 'elastic'}),
	'8|t',
	'stat_scaling records the decisions');

my $pids = sql($s, "SELECT array_agg(pid) FROM stat_workers WHERE pool = 'elastic'");

# A cancel would cost the pool any worker that is slow to obey it.
sql($s, 'INSERT INTO alarm DEFAULT VALUES');
becomes($s, pool('elastic', 'workers, workers_stopped'), '1|7',
	'idle workers leave, down to the minimum');
becomes($s,
	"SELECT state, job_id, pid = ANY ('$pids') FROM stat_workers WHERE pool = 'elastic'",
	'idle||t', 'where one stays');

# Behind jobs that wait for a lock, the pool is otherwise slow to grow.
my $gate = gate($node);
sql($s, "SELECT create_pool('pressed', 2, 12, 15, cooldown => '1 hour')");
spawn($s, $gate->command, "pool => 'pressed'") for 1 .. 15;
my $press = q{
	SELECT try_spawn('SELECT 1', pool => 'pressed', max_wait => '50ms') AS id \gset
	SELECT count(*), min(workers_after - workers_before) FROM stat_scaling
	WHERE pool = 'pressed' AND reason = 'queue_full'};
becomes($s, $press, '1|1',
	'a submitter that finds the queue full adds a worker');
sql($s, $press) for 1 .. 10;
is(sql($s, $press), '1|1', 'once per cooldown');

my $parent = spawn($s, "SELECT wait(spawn('SELECT 1', run_at => now() + '1 day'))");
becomes($s, "SELECT state FROM stat_workers WHERE job_id = $parent", 'waiting',
	'a worker whose job waits says so');
sql($s, "SELECT cancel($parent)");
$gate->release;

# A burst of a second's worth would be fair; more would not.
sql(
	$s, q{
	SELECT create_pool('paced', rate_limit => 20);
	SELECT count(schedule('SELECT 1', pool => 'paced', task => 'paced')) FROM generate_series(1, 41);
	SELECT drain('paced')});
is( sql(
		$s, "SELECT max(started_at) - min(started_at) >= '1s' FROM jobs WHERE task = 'paced'"),
	't',
	'rate_limit spaces job starts');

sql($s, "SELECT alter_pool('paced', rate_limit => 0.0001)");
my @ids = map { spawn($s, 'SELECT 1', "pool => 'paced'") } 1 .. 30;
becomes($s, "SELECT wait_reason FROM jobs WHERE id = $ids[-1]",
	'rate_limit', 'it may be a fraction');
is(sql($s, "SELECT drain('paced', '100ms')"), 'f', 'and holds jobs back');
sql($s, "SELECT alter_pool('paced', rate_limit => 0)");
is(sql($s, "SELECT drain('paced')"), 't', 'until it is lifted');

my $config = q{
	SELECT pool, state, min_workers, max_workers, queue_capacity, idle_timeout, sample_interval, cooldown, rate_limit
	FROM stat_pools ORDER BY pool};
sql($s, "SELECT alter_pool('default', 3, 7, rate_limit => 2.5), stop(), drop_pool('paced')");
my $before = sql($s, $config);
$node->restart;
is(sql($node, $config), $before, 'settings and stop() last through a restart');

done_testing();
