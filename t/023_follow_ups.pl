# Jobs that submit further jobs get on while a producer keeps the queue full,
# and a wait for room is never longer than it was allowed or than is useful.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main',
	conf => "asyncpool.max_memory = 1MB\nasyncpool.log_failures = off");
my $other = session($node);

sql(
	$s, q{
	SELECT create_pool(name, max_workers => 2, queue_capacity => 20)
	FROM unnest('{a,b,wild,doomed}'::text[]) name;
	CREATE FUNCTION branch(width int, pools text[]) RETURNS void LANGUAGE sql AS $$
		SELECT schedule('SELECT branch($1, $2)', ROW(width, pools[2:]), pool => pools[1])
		FROM generate_series(1, width) WHERE cardinality(pools) > 0
	$$;
	CREATE PROCEDURE produce(task text, count int, width int, pools text[]) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1 .. count LOOP
			PERFORM schedule('SELECT branch($1, $2)', ROW(width, pools[2:]),
				pool => pools[1], task => task);
			COMMIT;
		END LOOP;
	END $$});

# Gives the numbers of the task's jobs that succeeded and that failed.
sub tally
{
	my ($task) = @_;

	poll_sql($s, 'SELECT sum(queue_depth) FROM stat_pools', 0);
	return sql($s, "SELECT succeeded, failed FROM tasks WHERE task = '$task'");
}

sql($s, q{CALL produce('one', 300, 1, '{a,a}')});
is(tally('one'), '600|0', 'jobs with one follow-up each');
sql($s, q{CALL produce('three', 200, 3, '{a,a}')});
is(tally('three'), '800|0', 'jobs with three');
sql($s, q{CALL produce('chain', 100, 1, '{a,a,a,a,a}')});
is(tally('chain'), '500|0', 'chains');

schedule($s, q{CALL produce('inside', 200, 1, '{a,a}')}, "pool => 'a'");
poll_sql($s, q{SELECT count(*) FROM jobs WHERE task = 'inside'}, 400);
is(tally('inside'), '400|0', 'a producer that is itself a job');

$other->start(q{CALL produce('ring', 200, 1, '{b,a,b}')});
sql($s, q{CALL produce('ring', 200, 1, '{a,b,a}')});
$other->output;
is(tally('ring'), '1200|0', 'two pools that feed each other');

sql($s, q{CALL produce('pipeline', 200, 2, '{a,b}')});
is(tally('pipeline'), '600|0', 'one pool that feeds another');

# The jobs that wait for room come to hold every worker slot.
sql(
	$s, q{
	SELECT create_pool('slow', max_workers => 1, queue_capacity => 4);
	SELECT schedule($$SELECT schedule('SELECT pg_sleep(0.06)', pool => 'slow')$$,
		pool => 'a', task => 'slots')
	FROM generate_series(1, 20)});
is(tally('slots'), '40|0', 'even if that one is slower');

# Here it is the memory that is full.
sql(
	$s, q{
	SELECT stop();
	DO $$ BEGIN
		WHILE try_schedule('SELECT branch(1, ''{default}'')', task => 'memory') IS NOT NULL LOOP END LOOP;
	END $$});
my $accepted = sql($s, q{SELECT jobs FROM tasks WHERE task = 'memory'});
sql($s, q{SELECT start(); CALL produce('memory', 500, 1, '{default,default}')});
is(tally('memory'), 2 * ($accepted + 500) . '|0', 'follow-ups when memory is full');

sql(
	$s, q{
	CREATE FUNCTION breed() RETURNS void LANGUAGE sql
		AS $$ SELECT schedule('SELECT breed()') FROM generate_series(1, 2) $$;
	SELECT schedule('SELECT breed()', pool => 'wild')});
poll_sql($s, q{SELECT jobs_failed > 0 FROM stat_pools WHERE pool = 'wild'});
sql($s, q{SELECT stop('wild')});
is(sql($s, q{SELECT DISTINCT error_code FROM jobs WHERE pool = 'wild' AND status = 'failed'}),
	'53400', 'endless fan-out fails');
cmp_ok(sql($s, q{SELECT queue_depth FROM stat_pools WHERE pool = 'wild'}),
	'<=', 80, 'at four times the capacity');

schedule($s, 'SELECT 1', "pool => 'b'", "run_at => now() + '1 day'");
is( sqlstate($s, q{SELECT schedule('SELECT 1', pool => 'b') FROM generate_series(1, 50)}),
	'53400',
	'a transaction that is too large does not wait for tomorrow\'s job');

# The first of these waits for room, in a new run of the same task.
my $graph = q{SELECT schedule_graph('[{"command": "SELECT 1"}]', 'shared', pool => 'wild'};
$other->start("$graph)");
await_blocked($s, $other->pid);
is(sqlstate($s, "$graph, max_wait => '10ms')"),
	'53400', 'max_wait holds behind another waiter of the same task');
sql($s, 'SELECT pg_cancel_backend(' . $other->pid . ')');
$other->finish;

sql($other, q{BEGIN; SELECT drop_pool('doomed')});
is(sql($s, q{SELECT try_schedule('SELECT 1', pool => 'doomed') IS NULL}),
	't', 'try_schedule() does not wait for a transaction that drops the pool');
is(sqlstate($s, q{SELECT schedule('SELECT 1', pool => 'doomed', max_wait => '10ms')}),
	'53400', 'nor schedule() beyond max_wait');
sql($other, 'ROLLBACK');

done_testing();
