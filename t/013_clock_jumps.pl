# When the system clock jumps by hours, immediate jobs, timeouts and scaling
# are unaffected.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Clock;
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main');
my $clock = AsyncpoolTest::Clock->new;

$s = $clock->restart_later($node, 0);
my $waiter = session($node);
my $gate = gate($node);
sql(
	$s, q{
	SELECT create_pool('elastic', 0, 4, idle_timeout => '100ms'),
		create_pool('paced', 0, 1, rate_limit => 50)});

for my $hours (5, -10)
{
	my $jump = "after a jump of $hours hours";
	my $patient = schedule($s, $gate->command, "timeout => '1 hour'");
	$gate->await;
	$waiter->start("SELECT wait($patient, '1 hour')");
	await_waiters($s, $patient);
	my $hasty = schedule($s, $gate->command, "timeout => '1s'");
	await_job($s, $hasty, "status <> 'ready'");
	my $brief = session($node)->start("SELECT wait($patient, '1s')");
	my $delayed = schedule($s, 'SELECT 1', "run_at => now() + '2 hours'");
	outcome($s, spawn($s, 'SELECT 1', "pool => '$_'")) for qw(elastic paced);

	my $before = sql($s, 'SELECT now()');
	$clock->jump($hours * 3600);
	is( sql($s, "SELECT round(extract(epoch FROM now() - '$before') / 3600)"),
		$hours, "the server sees a jump of $hours hours");

	is(outcome($s, schedule($s, 'SELECT 1')), 'ok', "a job runs at once $jump");
	is(outcome($s, $hasty), 'failed AP003', 'a short timeout still fires');
	is($brief->output, 'f', 'so does that of a wait');
	is(job($s, $patient, 'status'), 'running', 'a long one does not');
	$gate->release;
	is($waiter->output, 't', 'nor that of a long wait');
	$gate->hold;

	if ($hours > 0)
	{
		is(outcome($s, $delayed), 'ok', 'run_at follows the clock');
	}
	else
	{
		is(job($s, $delayed, 'status'), 'delayed', 'run_at follows the clock');
	}

	is( sql(
			$s, q{
			SELECT wait(array_agg(spawn('SELECT 1', pool => 'paced'))) FROM generate_series(1, 5)}),
		't',
		'a rate limit lets jobs through');
	my $sleepers = sql(
		$s, q{
		SELECT array_agg(spawn('SELECT pg_sleep(600)', pool => 'elastic')) FROM generate_series(1, 4)}
	);
	my $elastic = "FROM stat_pools WHERE pool = 'elastic'";
	becomes($s, "SELECT running $elastic", 4, 'a pool grows');
	sql($s, "SELECT cancel('$sleepers')");
	becomes($s, "SELECT workers $elastic", 0, 'and shrinks');
}
is( sql(
		$s, 'SELECT bool_and(total_exec_time BETWEEN 0 AND 3600000 AND total_queue_time BETWEEN 0 AND 3600000) FROM stat_pools'),
	't',
	'the time counters are sane');

# From here on the clock is moved only so that hours need not pass.
sql(
	$s, q{
	SELECT schedule('SELECT put($1)', n::text, run_at => now() + n * interval '1 hour', pool => 'paced')
	FROM unnest('{3,1,5,2,4}'::integer[]) n});
$clock->jump(6 * 3600);
poll_sql($s, 'SELECT count(*) FROM sink', 5);
is(traces($s), '1 2 3 4 5', 'delayed jobs start in the order of their times');

my $id = schedule($s, 'SELECT 1 / 0', 'max_attempts => 1000',
	"retry_delay => '40 min'");
for my $attempt (1 .. 3)
{
	$clock->jump(3700) if $attempt > 1;
	await_job($s, $id, "attempts = $attempt AND wait_reason = 'retry'");
}
is(job($s, $id, "run_at - now() BETWEEN '45 min' AND '1 hour'"),
	't', 'the delay before a retry doubles up to an hour');

done_testing();
