# What the rest of the server sees of jobs: notifications, statistics and the
# log.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server qw(log_position);
use PostgreSQL::Test::Utils;
use Test::More;

my ($node, $s) = job_node(
	'main',
	conf => qq{
shared_preload_libraries = 'pg_stat_statements'
max_prepared_transactions = 2
});
my $listener = session($node);

# The payloads that arrive, up to the first that matches.
sub payloads_until
{
	my ($last) = @_;
	my @payloads;

	poll_until(
		'a notification',
		sub {
			push @payloads, sql($listener, 'SELECT') =~ /with payload "(.*)" received/g;
			grep { /$last/ } @payloads;
		});
	return @payloads;
}

sql($listener, 'LISTEN c');
outcome($s, schedule($s, "NOTIFY c, 'from a failed job'; SELECT 1 / 0"));
schedule($s, "NOTIFY c, 'hello'");
is_deeply([ payloads_until('hello') ],
	['hello'], 'NOTIFY is delivered, unless the job fails');

# Every way to become final sends one notification.
my $notify = "notify => 'c'";
my $tomorrow = "run_at => now() + '1 day'";
my %expected;
for my $submit (\&schedule, \&spawn)
{
	my $ok = $submit->($s, 'SELECT 1', $notify);
	my $failed = $submit->($s, 'SELECT 1 / 0', $notify, 'max_attempts => 2',
		"retry_delay => '1ms'");
	my $canceled = $submit->($s, 'SELECT 1', $notify, $tomorrow);
	my $running = $submit->($s, 'SELECT pg_sleep(600)', $notify);
	my $victim =
	  $submit->($s, 'SELECT 1', $notify, "depends_on => '{$canceled}'");
	my $orphan = $submit->($s, 'SELECT 1', $notify,
		"depends_on => '{$running}'");
	my $late = $submit->($s, 'SELECT pg_sleep(600)', $notify, "timeout => '1ms'");

	await_status($s, $running, 'running');
	sql($s, "SELECT cancel(ARRAY[$canceled, $running])");
	outcome($s, $_) for $ok, $failed;
	$expected{$_} = 'canceled'
	  for $canceled, $running, $victim, $orphan,
	  $submit->($s, 'SELECT 1', $notify, "depends_on => '{$failed}'");
	$expected{$_} = 'failed' for $failed, $late;
	$expected{$ok} = 'ok';
	$expected{
		$submit->($s, 'SELECT 1', $notify, "depends_on => '{$ok}'",
			"run_if => 'failed'")
	} = 'skipped';
}
my @payloads;
push @payloads, payloads_until('.') while @payloads < keys %expected;
sql($s, "SELECT drain(); NOTIFY c, 'end'");
push @payloads, grep { $_ ne 'end' } payloads_until('end');
is_deeply(
	[ sort @payloads ],
	[ sort map { qq({"id": $_, "status": "$expected{$_}"}) } keys %expected ],
	'"notify" tells of each final state once');

# The worker notes its own memory before and after.
sql(
	$s, q{
	CREATE FUNCTION memory() RETURNS numeric
		RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts)});
my $noisy = schedule(
	$s, q{
	SELECT set_config('noise.before', memory()::text, true);
	DO 'BEGIN FOR n IN 1..100000 LOOP RAISE NOTICE ''notice %'', n; END LOOP; END';
	SELECT memory() - current_setting('noise.before')::numeric < 2000000 AS flat});
is( sql(
		$s, "SELECT wait(array_agg(spawn('SELECT 1'))) FROM generate_series(1, 100)"),
	't',
	'short jobs finish beside one that raises 100,000 notices');
is( sql($s, "SELECT result_json($noisy)"),
	'[{"flat": true}]',
	'which finishes too, with flat memory');

sql(
	$s, q{
	CREATE EXTENSION pg_stat_statements;
	CREATE TABLE counters (id integer PRIMARY KEY, n integer);
	INSERT INTO counters SELECT id, 0 FROM generate_series(0, 999) id;
	SELECT create_pool('lasting', 2, 2);
	SELECT count(schedule('UPDATE counters SET n = n + 1 WHERE id = $1', n % 1000, pool => 'lasting'))
	FROM generate_series(1, 10000) n;
	SELECT drain('lasting')});
poll_sql($s,
	"SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'counters'",
	10000);
is( sql(
		$s, "SELECT workers > 0, workers_stopped FROM stat_pools WHERE pool = 'lasting'"),
	't|0',
	'table statistics arrive while the workers live');
is( sql(
		$s, "SELECT calls FROM pg_stat_statements WHERE query LIKE 'UPDATE counters%'"),
	10000,
	'jobs appear in pg_stat_statements');

# A transaction that stays open while workers come and go.
sql($s, "SELECT create_pool('brief', 0, 1, idle_timeout => '10ms')");
sql($listener, 'BEGIN');
my $id = schedule($listener, "SELECT put('late')", "pool => 'brief'");
outcome($s, schedule($s, "SELECT put('early')", "pool => 'brief'"));
poll_sql($s, "SELECT workers FROM stat_pools WHERE pool = 'brief'", 0);
is(traces($s), 'early', 'an open transaction\'s job does not run');
sql($listener, 'COMMIT');
is(outcome($s, $id) . ' ' . traces($s), 'ok late', 'until it commits');

my $lost = session($node);
sql($lost, 'BEGIN');
$id = schedule($lost, "SELECT put('lost')", "pool => 'brief'");
$lost->quit;
poll_sql($s, "SELECT queue_depth FROM stat_pools WHERE pool = 'brief'", 0);
is(sqlstate($s, "SELECT status($id)"),
	'42704', 'the job of a client that goes away is gone');

$id = schedule($s, 'SELECT 1', $tomorrow);
for my $call ("cancel($id)", "remove($id)", 'stop()',
	"spawn('SELECT 1', scoped => true)")
{
	is(sqlstate($s, "BEGIN; SELECT $call; PREPARE TRANSACTION 'p'"),
		'0A000', 'no PREPARE TRANSACTION after ' . $call =~ s/\(.*/()/r);
}
is(job($s, $id, 'status, wait_reason'), 'delayed|run_at', 'and nothing stays held');
is( sqlstate(
		$s, "BEGIN; SELECT status($id); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'"),
	'00000',
	'merely looking does not forbid it');
is( outcome($s, schedule($s, "BEGIN; SELECT put('2pc'); PREPARE TRANSACTION 'j'")),
	'failed 0A000',
	'nor can a scheduled job leave its own transaction prepared');

# The log.
my $offset = log_position($node);
outcome($s, schedule($s, "SELECT ('lo' || 'ud')::integer", "name => 'telltale'"));
gets_logged($node, $offset, qr/(?=.*"loud")(?=.*telltale)/s,
	'a failure is logged with the name of the job');
sql($s, 'ALTER SYSTEM SET asyncpool.log_failures = off; SELECT pg_reload_conf()');
poll_until(
	'a worker to reload',
	sub {
		sql($s, "SELECT result_json(spawn('SHOW asyncpool.log_failures', pool => 'brief'))")
		  =~ /"off"/;
	});
outcome($s, schedule($s, "SELECT ('qu' || 'iet')::integer", "pool => 'brief'"));
$node->stop;
unlike(slurp_file($node->logfile, $offset),
	qr/"quiet"/, 'unless log_failures is off');

done_testing();
