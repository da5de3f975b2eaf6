# run_at, timeout, max_attempts and retry_delay.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', preload => 1);
my $gate = gate($node);
my $sleep = 'SELECT pg_sleep(600)';

for my $submit (\&schedule, \&spawn)
{
	my $id = $submit->($s, 'SELECT 1', "run_at => now() + '200ms'");

	is(outcome($s, $id) . ' ' . job($s, $id, 'started_at >= run_at'),
		'ok t', 'a delayed job starts on an idle server, and not early');
}

sql(
	$s, q{
	SELECT create_pool('one', max_workers => 1);
	SELECT count(schedule('SELECT 1', run_at => now() + '1 day', pool => 'one'))
	FROM generate_series(1, 100000)});
is(outcome($s, schedule($s, 'SELECT 1', "pool => 'one'", $_)),
	'ok', "a job with $_ passes 100,000 delayed by a day")
  for 'run_at => NULL', "run_at => now() + '10ms'";
is(sql($s, "SELECT delayed FROM stat_pools WHERE pool = 'one'"),
	100000, 'which stay delayed');

# Timeouts.
my %stubborn = (
	'sleeps' => $sleep,
	'waits for a lock' => $gate->command,
	'waits for a job' => "SELECT wait(spawn('SELECT 1', run_at => now() + '1 day'))",
	'turns statement_timeout off' => "SET statement_timeout = 0; $sleep",
	'commits again and again' =>
	  "DO 'BEGIN LOOP PERFORM pg_sleep(0.01); COMMIT; END LOOP; END'",
	'catches the error' =>
	  "DO 'BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled OR others THEN PERFORM put(''saved''); END'",
	'keeps catching it' =>
	  "DO 'BEGIN LOOP BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled OR others THEN END; END LOOP; END'"
);
for my $name (sort keys %stubborn)
{
	my $id = schedule($s, $stubborn{$name}, "timeout => '50ms'");

	is(outcome($s, $id), 'failed AP003', "a job that $name times out");
}
is(traces($s), '', 'and leaves no effect');

my $id = spawn($s, $sleep, "timeout => '50ms'", 'max_attempts => 3',
	"retry_delay => '1ms'");
is(outcome($s, $id) . ' ' . job($s, $id, 'attempts'),
	'failed AP003 3', 'each attempt has its own timeout');

$id = spawn($s, 'SELECT 1', "timeout => '1s'", "pool => 'one'");
my $next = spawn($s, 'SELECT pg_sleep(1.1)', "pool => 'one'");
my $queued = spawn($s, 'SELECT 1', "timeout => '1s'", "pool => 'one'");
is(outcome($s, $next), 'ok', 'a timeout does not reach the worker\'s next job');
outcome($s, $queued);
is(job($s, $queued, "status = 'ok' OR finished_at - started_at >= timeout"),
	't', 'nor count the time in the queue');

sql(
	$s, q{
	CREATE ROLE hasty LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO hasty;
	ALTER ROLE hasty SET statement_timeout = '100ms';
	SET ROLE hasty});
$id = schedule($s, $sleep, "timeout => '1 hour'");
is(outcome($s, $id), 'failed 57014', 'the role\'s statement_timeout applies too');
sql($s, 'RESET ROLE');
$id = spawn($s, $sleep, q{settings => '{"statement_timeout": "50ms"}'});
is(outcome($s, $id), 'failed 57014', 'and one in "settings"');

# Attempts.  A sequence counts them, as it is not rolled back.
sql($s, 'CREATE SEQUENCE tries');
$id = schedule($s, "SELECT put('try'), 1 / (nextval('tries') / 3)",
	'max_attempts => 5', "retry_delay => '10ms'");
$next = schedule($s, "SELECT put('child')", "depends_on => '{$id}'");
is(outcome($s, $next), 'ok', 'a dependent waits through failed attempts');
is(job($s, $id, 'status, attempts, error_code'), 'ok|3|', 'the third succeeds');
is(traces($s), 'try child', 'and only it has an effect');

# Jitter may take off half of 20 + 40 + 80 + 160 + 320 ms.
$id = schedule($s, 'SELECT 1 / 0', 'max_attempts => 6', "retry_delay => '20ms'");
is( outcome($s, $id) . ' '
	  . job($s, $id, "attempts, finished_at - submitted_at >= '310ms'"),
	'failed 22012 6|t',
	'the delay doubles');

sql(
	$s, q{
	SELECT count(schedule('SELECT 1 / 0', max_attempts => 1000, retry_delay => '30 min', task => 'waiting'))
	FROM generate_series(1, 20)});
poll_sql($s, "SELECT cardinality(task('waiting', status => 'delayed'))", 20);
my $waiting = q{
	SELECT bool_and(run_at BETWEEN now() + '15 min' AND now() + '45 min'), count(DISTINCT date_trunc('second', run_at)) > 5,
		min(attempts), max(attempts), min(wait_reason), min(error_code)
	FROM jobs WHERE id = ANY (task('waiting'))};
is(sql($s, $waiting), 't|t|1|1|retry|22012', 'and has jitter');

$id = schedule($s, 'SELECT 1 / 0', 'max_attempts => 1000', "retry_delay => '0'");
is(outcome($s, $id) . ' ' . job($s, $id, 'attempts'),
	'failed 22012 1000', 'a thousand attempts do not overflow it');

for my $attempts (1, 2)
{
	$id = schedule($s, "SELECT put('cut'); " . $gate->command,
		"max_attempts => $attempts", "retry_delay => '1ms'");
	$gate->await;
	sql($s, "SELECT pg_terminate_backend(pid, 180000) FROM jobs WHERE id = $id");
	$gate->release;
	is( outcome($s, $id) . ' ' . job($s, $id, 'attempts') . ' ' . traces($s),
		$attempts == 1 ? 'failed AP002 1 ' : 'ok 2 cut',
		"pg_terminate_backend() costs one attempt of $attempts");
	$gate->hold;
}

# Across a restart, with no asyncpool call to prompt it.
sql($s, "SELECT stop('one')");
my $timed = schedule($s, $sleep, "timeout => '50ms'", "pool => 'one'");
$id = schedule($s, "SELECT put('woke')", "run_at => now() + '2s'");
$node->restart;
$s = session($node);
poll_sql($s, 'SELECT count(*) FROM sink', 1);
is(job($s, $id, 'started_at >= run_at'), 't', 'a delay lasts through a restart');
is(sql($s, $waiting), 't|t|1|1|retry|22012', 'so does the wait for a retry');
sql($s, "SELECT start('one')");
is(outcome($s, $timed), 'failed AP003', 'and a timeout');

done_testing();
