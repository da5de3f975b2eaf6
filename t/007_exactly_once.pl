# Scheduled jobs survive crashes, and their effects happen exactly once.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server qw(crash_worker);
use Test::More;

my ($node, $s) = job_node('main', preload => 1);
my $total = 100_000;

sub restart_after_immediate_stop
{
	$node->stop('immediate');
	$node->start;
	$s = session($node);
	return;
}

# Two jobs in every 20,000 wait for a row in "passes", so every fault comes
# in the middle of the work; most come once it is flowing again.
sql(
	$s, qq{
	CREATE TABLE effects (n integer);
	CREATE TABLE passes (n integer);
	CREATE FUNCTION await_pass(wanted integer) RETURNS void LANGUAGE plpgsql AS '
	BEGIN
		WHILE NOT EXISTS (SELECT FROM passes WHERE n = wanted) LOOP
			PERFORM pg_sleep(0.005);
		END LOOP;
	END';
	SELECT alter_pool('default', 2, 2);
	SELECT count(schedule(
		CASE WHEN n % 20000 < 2 AND n > 1
			THEN 'INSERT INTO effects VALUES (\$1); SELECT await_pass(\$1 / 20000)'
			ELSE 'INSERT INTO effects VALUES (\$1)' END, n))
	FROM generate_series(1, $total) n});

my @faults = (
	\&restart_after_immediate_stop,
	sub {
		crash_worker($node,
			sql($s, 'SELECT pid FROM stat_workers WHERE pid IS NOT NULL LIMIT 1'));
		$s = session($node);
	}) x 2;
my $pass = 0;
for my $fault (@faults)
{
	$pass++;
	poll_sql($s, "SELECT count(*) >= $pass * 20000 - 1 FROM effects");
	sql($s, "INSERT INTO passes VALUES ($pass)") if $pass > 1;
	poll_sql($s, "SELECT count(*) > $pass * 20000 FROM effects") if $pass > 1;
	$fault->();
	sql($s, "INSERT INTO passes VALUES ($pass)");
}
sql($s, 'INSERT INTO passes VALUES (5)');
becomes_cmp($s, 'SELECT count(*) FROM effects', '>=', $total,
	'work resumes by itself after each fault');
sql($s, 'SELECT drain()');
is(sql($s, 'SELECT count(*), count(DISTINCT n) FROM effects'),
	"$total|$total", 'every effect is there exactly once');
is(sql($s, 'SELECT status, attempts, count(*) FROM jobs GROUP BY 1, 2'),
	"ok|1|$total", 'and no job spent an attempt');

# What each kind of job comes to when it is cut off.
sql($s, "SELECT alter_pool('default', 4, 4), create_pool('stopped'), stop('stopped')");
my $gate = gate($node);
my $wait = $gate->command;
my $in_steps = "SELECT put(\$1); COMMIT; $wait";
my $block = schedule($s, "BEGIN; SELECT put('block'); $wait; COMMIT");
my $partial = schedule($s, $in_steps, "'partial'");
my $again = schedule($s, $in_steps, "'again'", 'max_attempts => 2',
	"retry_delay => '1ms'");
my $victim = schedule($s, "SELECT put('victim')", "depends_on => '{$partial}'");
my $spawned = spawn($s, "$wait; SELECT put('spawned')");
$gate->await(4);

my $stopped = "pool => 'stopped'";
my $done = sql($s, 'SELECT min(id) FROM job');
my ($canceled, $removed, $held, $raised) =
  map { schedule($s, 'SELECT put($1)', "'$_'", $stopped) }
  qw(canceled removed held raised);
my $cascaded =
  schedule($s, "SELECT put('cascaded')", "depends_on => '{$canceled}'");
my $urgent = schedule($s, 'SELECT 1', "depends_on => '{$raised}'", 'priority => 3');
my $open = session($node);
sql($open, "BEGIN; SELECT cancel($held)");
my $uncommitted = schedule($open, "SELECT put('uncommitted')");
sql($s, "SELECT prioritize($raised, 9), cancel($canceled), remove($removed)");

restart_after_immediate_stop();

is(outcome($s, $block), 'ok', 'a plain transaction block runs again');
is(outcome($s, $partial), 'failed AP002', 'a job that had committed a part fails');
is(outcome($s, $victim), 'canceled AP001', 'and takes its dependent down');
is(outcome($s, $again) . ' ' . job($s, $again, 'attempts'),
	'ok 2', 'unless it has another attempt');
is(sqlstate($s, "SELECT status($spawned)"), '42704', 'a spawned job is unknown');
is(sqlstate($s, "SELECT status($uncommitted)"), '42704', 'so is an uncommitted one');
is(sqlstate($s, "SELECT status($removed)"), '42704', 'and a removed one');
is(outcome($s, $done), 'ok', 'a finished job stays finished');
is(outcome($s, $canceled), 'canceled AP001', 'a canceled one canceled');
is(outcome($s, $cascaded), 'canceled AP001', 'with its dependent');
is(job($s, $held, 'status, wait_reason'),
	'ready|pool_stopped', 'an uncommitted cancel is undone, and stop() lasts');
is(job($s, $raised, 'priority'), 3, 'inheritance is kept, prioritize() is not');
cmp_ok(schedule($s, 'SELECT 1'), '>', $uncommitted, 'no id is used again');
isnt(spawn($s, 'SELECT 1'), $spawned, 'of a spawned job either');

sql($s, "SELECT start('stopped'); SELECT wait(ARRAY[$held, $urgent])");
is( sql($s, "SELECT string_agg(v, ' ' ORDER BY v) FROM sink"),
	'again again block held partial raised',
	'the effects are those of the outcomes');

# A retry and a result are as durable as a job.
sql($s, "TRUNCATE sink; SELECT stop('stopped'), retry($canceled)");
my $answer = schedule($s, 'SELECT 42 AS n');
outcome($s, $answer);
restart_after_immediate_stop();
sql($s, "SELECT start('stopped'); SELECT wait($cascaded)");
is(traces($s), 'canceled cascaded', 'retried jobs run after a crash');
is(sql($s, "SELECT result_json($answer)"), '[{"n": 42}]', 'a result survives one');

done_testing();
