# A function that is wrongly marked PARALLEL SAFE can call asyncpool from a
# parallel worker.  That may fail, but leaves nothing behind and does not hang.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main');
my $force = sql($s,
	q{SELECT name FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')});

sql(
	$s, q{
	CREATE FUNCTION run(query text) RETURNS void LANGUAGE plpgsql PARALLEL SAFE
		AS 'BEGIN EXECUTE query; END'});

# Gives the SQLSTATE of a call in a worker, in a transaction that has an id.
sub in_worker
{
	my ($call, $before) = @_;

	sql($s, 'BEGIN; SELECT pg_current_xact_id(); ' . ($before // ''));
	my $code = sqlstate($s,
		"SET LOCAL $force = on; SELECT run(" . literal("SELECT $call") . ')');

	sql($s, 'ROLLBACK');
	return $code;
}

my $future = schedule($s, 'SELECT 1', "run_at => now() + '1 day'");
for my $call (
	q{schedule('SELECT 1')},
	q{schedule_graph('[{"command": "SELECT 1"}]', 'task')},
	q{spawn('SELECT 1', scoped => true)},
	"cancel($future)", "remove($future)", "retry($future)")
{
	is(in_worker($call), '25000', "$call is refused");
}
is(in_worker(q{spawn('SELECT 1', depends_on => '{999999}')}),
	'42704', 'spawn() fails after it has taken a place');
is(in_worker("wait($future)", "SELECT cancel($future)"),
	'40P01', 'a worker does not wait for a job that its leader holds');
is(job($s, $future, 'status, waiters'), 'delayed|0', 'the job is as it was');
is(sql($s, 'SELECT queue_depth FROM stat_pools'), 1, 'no place in the queue is lost');

is(in_worker(q{wait(spawn('SELECT put(''spawned'')'))}), '00000', 'a plain spawn() works');
is(traces($s), 'spawned', 'and its job runs');

done_testing();
