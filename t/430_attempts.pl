# Which errors are retried, snoozing, meta, and the record of each attempt.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node job);
use AsyncpoolTest::Server qw(log_position);
use Test::More;

my ($node, $psql) = job_node('attempts');

sql(
	$psql, q{
	CREATE SEQUENCE tries;
	CREATE TABLE effect (n bigint);
	CREATE PROCEDURE fail(code text, times integer DEFAULT 1000000) LANGUAGE plpgsql AS $$
	DECLARE n bigint := nextval('tries');
	BEGIN
		IF n <= times THEN
			RAISE 'try %', n USING ERRCODE = code, DETAIL = 'of ' || times;
		END IF;
	END $$});

sub submit
{
	my ($command, $more, $function) = @_;

	return sql($psql,
			"ALTER SEQUENCE tries RESTART; SELECT asyncpool.@{[ $function // 'schedule' ]}("
		  . literal($command)
		  . ", retry_delay => '0'@{[ $more ? qq{, $more} : '' ]})");
}

sub run
{
	my $id = submit(@_);

	sql($psql, "SELECT asyncpool.wait($id, raise_error => false)");
	return $id;
}

sub attempts
{
	return sql(
		$psql, "SELECT attempt, status, error_code, error_message, error_detail
		FROM asyncpool.job_attempts WHERE job_id = $_[0] ORDER BY attempt");
}

for (
	[ '40P01', q{'{40P01}'}, 3 ], [ '40P01', q{'{55P03,40}'}, 3 ],
	[ '40P01', q{'{40001}'}, 1 ], [ '40P01', q{'{}'}, 1 ],
	[ '42601', 'NULL', 3 ], [ 'AP004', 'NULL', 1 ],
	[ 'AP004', q{'{AP,AP004}'}, 1 ])
{
	my ($code, $retry_on, $count) = @$_;

	is( job($psql, run("CALL fail('$code')", "max_attempts => 3, retry_on => $retry_on"),
			'status, error_code, attempts'),
		"failed|$code|$count",
		"$code with retry_on $retry_on");
}
is(sqlstate($psql, "SELECT asyncpool.schedule('SELECT 1', $_)"), '22023', "refused: $_")
  for (map { "retry_on => '$_'" } qw({4} {400} {40p01} {NULL} {deadlock_detected} {""})),
  map { "meta => '$_'" } qw([] 1 "a" null);
is( sqlstate(
		$psql,
		q{SELECT asyncpool.schedule('SELECT 1', meta => jsonb_build_object('a', repeat('x', 20000)))}),
	'54000',
	'meta is bounded');

my $position = log_position($node);
run('SELECT 1 / 0', q{meta => '{"tenant": 7}'});
gets_logged($node, $position, qr/failed: division by zero \(meta: \{"tenant": 7\}\)/,
	'meta is in the log');

my $id = run('SELECT 1');
is(attempts($id), '1|ok|||', 'a first success is shown');
is(sql($psql, "SELECT count(*) FROM asyncpool.job_attempt WHERE job_id = $id"),
	0, 'and stores nothing');

is( attempts(run(q{CALL fail('40001', 2)}, 'max_attempts => 5', $_)),
	"1|failed|40001|try 1|of 2\n2|failed|40001|try 2|of 2\n3|ok|||",
	"$_: a success keeps the failures before it") for qw(schedule spawn);

$id = run(q{CALL fail('22012', 2)});
sql($psql, "SELECT asyncpool.retry($id); SELECT asyncpool.wait($id, raise_error => false)") for 1, 2;
my $history = "1|failed|22012|try 1|of 2\n2|failed|22012|try 2|of 2\n3|ok|||";
is(attempts($id), $history, 'attempts go on counting through retry()');
is( sql($psql,
		"SELECT bool_and(started_at <= finished_at), count(finished_at) FROM asyncpool.job_attempts WHERE job_id = $id"),
	't|3',
	'each has its times');
my $retried = $id;

$id = submit('SELECT pg_sleep(600)');
await_status($psql, $id, 'running');
is(attempts($id), '1|running|||', 'the attempt under way is shown');
sql($psql, "SELECT asyncpool.cancel($id)");
like(attempts($id), qr/^1\|canceled\|AP001\|[^\n]*\z/, 'and then as canceled');

$id = submit('SELECT 1', q{run_at => now() + '1 day'});
sql($psql, "SELECT asyncpool.cancel($id)");
is(attempts($id), '', 'a job that never started has none');

$id = run(q{SELECT asyncpool.schedule('CALL fail(''22012'', 1)')}, 'wait_for_children => true');
my $alert = run('SELECT 1', "depends_on => '{$id}', run_if => 'always'");
is(job($psql, $id, 'status') . ' ' . attempts($id), 'failed 1|ok|||', "a child's failure is not its parent's attempt");
sql($psql, "SELECT nextval('tries'); SELECT asyncpool.retry($id); SELECT asyncpool.wait($alert)");
is(job($psql, $id, 'status') . ' ' . attempts($id), 'ok 1|ok|||', 'nor is retrying the child');
is(attempts($alert), "1|ok|||\n2|ok|||", 'a run_if job that is reset keeps its first success');

$id = run(q{SELECT asyncpool.snooze('1 hour')}, q{total_timeout => '1s'});
is(job($psql, $id, 'status, error_code'), 'failed|AP003', 'total_timeout ends a snooze');

# Snoozing
is(sqlstate($psql, q{SELECT asyncpool.snooze('1s')}), '55000', 'snooze() needs a job');
is(job($psql, run("SELECT asyncpool.snooze($_)"), 'status, error_code'), 'failed|22023', "snooze($_)")
  for q{'-1s'}, 'NULL';

for my $function (qw(schedule spawn))
{
	for my $handler ('division_by_zero', 'others', 'query_canceled')
	{
		$id = run(
			qq{DO \$\$ BEGIN
				INSERT INTO effect VALUES (nextval('tries'));
				BEGIN
					IF currval('tries') < 4 THEN PERFORM asyncpool.snooze('1ms'); END IF;
				EXCEPTION WHEN $handler THEN NULL; END;
			END \$\$}, undef, $function);
		is( job($psql, $id, 'status, attempts') . ' ' . attempts($id) . ' '
			  . sql($psql, 'DELETE FROM effect RETURNING n'),
			'ok|1 1|ok||| 4',
			"$function: snoozes roll back and spend nothing, despite WHEN $handler");
	}
}

$id = submit(q{SELECT asyncpool.snooze('1 hour')});
my $dependent = sql($psql, "SELECT asyncpool.schedule('SELECT 1', depends_on => '{$id}')");
my $snoozing = q{status, attempts, error_code, run_at - now() BETWEEN '50 min' AND '1 hour'};
await_status($psql, $id, 'delayed');
is(job($psql, $id, $snoozing), 'delayed|0||t', 'a snoozing job is delayed');
is(job($psql, $dependent, 'status'), 'blocked', 'and its dependent waits');
$node->restart;
$psql = session($node);
is(job($psql, $id, $snoozing), 'delayed|0||t', 'across a restart too');
is(attempts($retried), $history, 'which keeps the attempts');
sql($psql, "SELECT asyncpool.cancel($id)");
is(attempts($id), '', 'a job that has only snoozed has none');

$id = run(q{CALL fail('40001')}, 'max_attempts => 2000');
is( sql($psql, "SELECT count(DISTINCT attempt), max(attempt) FROM asyncpool.job_attempts WHERE job_id = $id"),
	'2000|2000', 'a job can have many attempts');
sql($psql, "SELECT asyncpool.remove($id)");
is(attempts($id), '', 'a removed job shows none');
becomes($psql, "SELECT count(*) FROM asyncpool.job_attempt WHERE job_id = $id", 0,
	'and its rows are deleted');
is(attempts($retried), $history, 'but not those of others');

sql($psql, q{ALTER SYSTEM SET asyncpool.history_retention = '1s'; SELECT pg_reload_conf()});
becomes($psql, 'SELECT count(*) FROM asyncpool.job_attempt', 0, 'retention takes the rest');

done_testing();
