# Recurring jobs fire by themselves: once per due time, across downtime,
# crashes and clock changes.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Clock;
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server qw(log_position);
use Test::More;

my ($node, $s) = job_node('main', preload => 1);
my $clock = AsyncpoolTest::Clock->new;
my $gate = gate($node);

sub runs
{
	my ($name) = @_;

	return "SELECT count(*) FROM tasks WHERE task = '$name'";
}

# An entry whose job hangs, one whose job leaves a job that hangs, one whose
# job leaves a delayed job, one that fails, and one that is inactive.
my $wait = $gate->command;
my $offset = log_position($node);
is( $s->attempt(
		qq{
		SELECT cron('slow', '1 second', '$wait'),
			cron('parent', '1 second', 'SELECT schedule(''$wait'')'),
			cron('planner', '1 second', 'SELECT schedule(''SELECT'', run_at => now() + ''10 years'')'),
			cron('failing', '1 second', 'SELECT 1 / 0'),
			cron('inactive', '1 second', 'SELECT 1', active => false),
			alter_pool('default', 4, 4)})->{stderr},
	'',
	'cron() has nothing to say when the library is preloaded');
$gate->await(2);
becomes_cmp($s, runs($_), '>=', 3, "the $_ entry fires again and again")
  for qw(planner failing);
is(sql($s, runs('slow')), 1, 'a firing is left out while the last is unfinished');
is(sql($s, runs('parent')), 1, 'or its run has a job running');
gets_logged($node, $offset, qr/LOG: .*"slow"/, 'which is logged');
is(sql($s, runs('inactive')), 0, 'an inactive entry does not fire');
$gate->release;
becomes_cmp($s, runs('slow'), '>=', 2, 'firing goes on afterwards');
sql($s, 'SELECT uncron(name) FROM cron_jobs; SELECT drain()');

sub stop_at
{
	my ($time) = @_;
	my $epoch = sql($s, "SELECT extract(epoch FROM timestamptz '$time')");

	$node->stop('immediate');
	$clock->jump_to($epoch);
	return;
}

sub start
{
	$clock->start_node($node);
	$s = session($node);
	return;
}

# Wait, durably, until the entry has fired so often in all.
sub await_firings
{
	my ($name, $count) = @_;

	poll_sql($s, "SELECT count(*) >= $count FROM sink WHERE v LIKE '$name %'");
	return sql($s, "SELECT wait(last_job_id) FROM cron_jobs WHERE name = '$name'");
}

# Entries note the hour in which they were fired.
sub define
{
	my ($name, $schedule, $zone) = @_;

	return sql(
		$s, qq{
		SELECT cron('$name', '$schedule', \$\$
			SELECT put(task || to_char(submitted_at AT TIME ZONE 'UTC', ' DD/HH24')), pg_sleep(0.1)
			FROM jobs WHERE id = current_job()\$\$, time_zone => '$zone')});
}

stop_at('2040-01-01 00:30Z');
start();
define('hourly', '0 * * * *', 'UTC');

my @moments = (
	sub { },
	sub { poll_sql($s, 'SELECT running > 0 OR jobs_succeeded > 0 FROM stat_pools') },
	sub { await_firings('hourly', 3) });
for my $hour (1 .. @moments)
{
	stop_at(sprintf '2040-01-01 %02d:59:59.8Z', $hour - 1);
	start();
	$moments[ $hour - 1 ]->();
	$node->stop('immediate');
	start();
	await_firings('hourly', $hour);
}
stop_at('2040-01-01 09:30Z');
start();
await_firings('hourly', 4);
is( sql($s, "SELECT next_run_at = '2040-01-01 10:00Z' FROM cron_jobs"),
	't', 'after downtime the entry is back on schedule');
is( traces($s),
	'hourly 01/01 hourly 01/02 hourly 01/03 hourly 01/09',
	'a crash before, during or after a firing neither loses nor doubles it, and missed ones become one'
);
is(sql($s, runs('hourly')), 4, 'each in a run of its own');
sql($s, "SELECT uncron('hourly')");

# In New York, 02:30 does not exist on 11 March 2040, and 01:30 comes twice on
# 4 November.
my $next = "SELECT to_char(next_run_at AT TIME ZONE 'UTC', 'DD/HH24:MI') FROM cron_jobs";
define('spring', '30 2 11,12 3 *', 'America/New_York');
stop_at('2040-03-11 06:59:59.5Z');
start();
await_firings('spring', 1);
is(traces($s) . ', ' . sql($s, $next),
	'spring 11/07, 12/06:30', 'a skipped time fires when the gap ends');
sql($s, "SELECT uncron('spring')");

define('autumn', '30 1 4,5 11 *', 'America/New_York');
stop_at('2040-11-04 05:29:59.5Z');
start();
await_firings('autumn', 1);
is(traces($s) . ', ' . sql($s, $next),
	'autumn 04/05, 05/06:30', 'a repeated time fires at its first occurrence only');

$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', "''");
stop_at('2040-11-05 12:00Z');
start();
like($s->attempt("SELECT cron('other', '\@yearly', 'SELECT 1')")->{stderr},
	qr/shared_preload_libraries/, 'without preloading, cron() says so');
becomes_cmp($s, "SELECT count(*) FROM sink WHERE v LIKE 'autumn %'",
	'>=', 1, 'and firing resumes at the first call');
is(sql($s, "SELECT wait(last_job_id) FROM cron_jobs WHERE name = 'autumn'"),
	't', 'with a job that succeeds');

done_testing();
