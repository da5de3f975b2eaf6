# A cron entry looks at its whole run, and keeps its status past retention.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use AsyncpoolTest::Server qw(log_position);
use Test::More;

my ($node, $s) = job_node('main', conf => "max_worker_processes = 16\ntimezone = 'UTC'");

sql(
	$s, q{
	CREATE TABLE seen (who text, at timestamptz);
	CREATE TABLE divisor AS SELECT 0 AS n;
	CREATE PROCEDURE descend(depth integer) LANGUAGE sql AS $$
		INSERT INTO seen VALUES ('depth ' || depth, logical_time());
		SELECT schedule('CALL descend($1)', depth + 1) WHERE depth < 3$$});

sub status_of
{
	my ($name) = @_;

	return "SELECT last_status, last_success_at IS NOT NULL FROM cron_jobs WHERE name = '$name'";
}

# Logical time
sql(
	$s, q{
	SELECT cron('deep', '@yearly', 'CALL descend(1)');
	SELECT cron_run('deep', logical_time => t)
	FROM unnest('{2000-01-01, 2020-02-02}'::timestamptz[]) t;
	SELECT drain()});
is( sql($s, 'SELECT at::date, count(*) FROM seen GROUP BY 1 ORDER BY 1'),
	"2000-01-01|3\n2020-02-02|3",
	'jobs at every depth see the logical time of their run');
is(sql($s, q{SELECT run, count(*) FROM jobs WHERE task = 'deep' GROUP BY 1 ORDER BY 1}),
	"1|3\n2|3", 'each call of one transaction opens its own run');
is( sql($s, q{SELECT result_json(spawn('SELECT logical_time()::date AS t', task => 'deep'))}),
	'[{"t": "2020-02-02"}]',
	'a job that joins from outside sees it too');
is( sql($s, q{SELECT logical_time(), result_json(spawn('SELECT logical_time() AS t', task => 'plain'))}),
	'|[{"t": null}]',
	'elsewhere it is null');
is(sqlstate($s, q{SELECT cron_run('deep', 'infinity')}), '22023', 'it must be finite');

my $due = sql(
	$s, q{
	BEGIN;
	SELECT FROM cron('tick', '100 ms', $$INSERT INTO seen VALUES ('tick', logical_time())$$);
	SELECT next_run_at FROM cron_jobs WHERE name = 'tick';
	COMMIT}) =~ s/^\s+//r;
becomes($s, q{SELECT min(at) FROM seen WHERE who = 'tick'},
	$due, 'a scheduled firing has the time at which it was due');
sql($s, q{SELECT uncron('tick')});

# Status and overlap
sql(
	$s, q{
	SELECT cron('fan', '@yearly', $$SELECT schedule('SELECT 1 / n FROM divisor', name => 'part')$$);
	SELECT cron_run('fan')});
becomes($s, status_of('fan'), 'failed|f', 'a failure anywhere in the run is the status of the entry');
sql($s, q{UPDATE divisor SET n = 1; SELECT retry(id) FROM jobs WHERE name = 'part'});
becomes($s, status_of('fan'), 'ok|t', 'until it is retried');


sql(
	$s, q{
	SELECT cron('retrying', '50 ms',
		$$SELECT schedule('SELECT 1 / 0', max_attempts => 2, retry_delay => '1h')$$)});
becomes($s, q{SELECT count(*) FROM jobs WHERE task = 'retrying' AND wait_reason = 'retry'},
	1, 'a job of the run awaits another attempt');
my $position = log_position($node);
$node->wait_for_log(qr/skipping a firing of asyncpool cron entry "retrying"/, $position);
is( sql($s, q{SELECT last_run, last_status, last_error FROM cron_jobs WHERE name = 'retrying'}),
	'1|running|',
	'firings are dropped meanwhile, which is no failure');
sql($s, q{SELECT uncron('retrying')});

sql($s, q{SELECT cron('later', '50 ms', $$SELECT schedule('SELECT 1', run_at => now() + '1 day')$$)});
becomes($s, q{SELECT last_run > 2 AND last_success_at IS NOT NULL FROM cron_jobs WHERE name = 'later'},
	't', 'a job that awaits its run_at holds up neither firings nor success');
sql($s, q{SELECT uncron('later')});

# A firing that is lost
sql(
	$s, q{
	SELECT create_pool('narrow', queue_capacity => 1);
	SELECT schedule('SELECT 1', name => 'plug', pool => 'narrow', run_at => now() + '1 day');
	SELECT cron('starved', '50 ms', 'SELECT 1', pool => 'narrow')});
my $starved = q{SELECT last_status, last_error FROM cron_jobs WHERE name = 'starved'};
becomes($s, $starved, 'failed|the queue of its pool is full', 'a firing lost to a full queue is a failure');
sql($s, q{SELECT cancel(id) FROM jobs WHERE name = 'plug'});
becomes($s, q{SELECT last_error IS NULL FROM cron_jobs WHERE name = 'starved'},
	't', 'which the next firing clears');
sql($s, q{SELECT uncron('starved')});

# More entries than one batch
sql($s, q{SELECT count(cron('many ' || i, '1 second', 'SELECT 1')) FROM generate_series(1, 250) i});
becomes($s, q{SELECT count(*) FROM cron_jobs WHERE name LIKE 'many %' AND last_run >= 2},
	250, 'entries that are due together all fire, and fire again');
sql($s, q{SELECT count(uncron(name)) FROM cron_jobs WHERE name LIKE 'many %'});

# Retention
sql(
	$s, q{
	SELECT cron('bad', '@yearly', 'SELECT 1 / 0');
	SELECT cron_run('bad')});
becomes($s, status_of('bad'), 'failed|f', 'an entry fails');
my $statuses = q{
	SELECT name, last_run, last_status, last_success_at FROM cron_jobs
	WHERE name IN ('bad', 'fan') ORDER BY name};
my $before = sql($s, $statuses);
sql($s, 'ALTER SYSTEM SET asyncpool.history_retention = 0; SELECT pg_reload_conf()');
sql($s, q{SELECT wait(spawn('SELECT 1'))});
becomes($s, q{SELECT count(*) FROM jobs WHERE task IN ('bad', 'fan')}, 0, 'the jobs expire');
is(sql($s, $statuses), $before, 'the status and the last success outlive them');
$node->restart;
is(sql($node, $statuses), $before, 'and a restart');

done_testing();
