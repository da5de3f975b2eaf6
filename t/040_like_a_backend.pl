# A worker stands in for a client's backend: it has what the server and contrib
# expect of one, and no job finds anything that an earlier job left behind.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server ':all';
use PostgreSQL::Test::Utils;
use Test::More;

my ($node, $s) = job_node(
	'main',
	conf => qq{
log_line_prefix = '%m [%p] %q%u\@%d '
wal_level = replica
max_replication_slots = 4
max_wal_senders = 4
});
my $one = "pool => 'one'";

sql(
	$s, q{
	CREATE EXTENSION dblink;
	CREATE EXTENSION isn;
	CREATE ROLE app LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO app;
	SELECT create_pool('one', 1, 1)});

# The first value that a job on the pool's only worker returns, or its error.
sub run
{
	my ($command, @options) = @_;
	my $id = schedule($s, $command, $one, @options);
	my $outcome = outcome($s, $id);

	return $outcome if $outcome ne 'ok';
	return sql($s, "SELECT value FROM jsonb_each_text(result_json($id) -> 0)");
}

# There is no client, but asking about it is harmless.
is( run(q{SET tcp_keepalives_idle = 5; SET client_connection_check_interval = 1;
		SELECT num_nulls(inet_client_addr(), inet_client_port(), inet_server_addr(), inet_server_port())}),
	4,
	'a job has no network address');

my $app = session($node, user => 'app');
my $position = log_position($node);
outcome($app, schedule($app, q{DO 'BEGIN RAISE LOG ''from a job''; END'}));
like(
	slurp_file($node->logfile, $position),
	qr/ app\@postgres LOG:  from a job/,
	'log lines carry the user and the database');

# The program would outlast the test, and keeps COPY from seeing a cancel.
sub copy_from_program
{
	my ($prelude) = @_;
	my $flag = PostgreSQL::Test::Utils::tempdir() . '/started';
	my $id = schedule($s,
		'COPY sink FROM PROGRAM '
		  . literal("$prelude touch '$flag'; exec sleep 1000"), $one);

	poll_until('the program to start', sub { -e $flag });
	return $id;
}

is(run(q{COPY sink FROM PROGRAM 'sleep 1000'}, "timeout => '100ms'"),
	'failed AP003', 'a timeout stops the program of a COPY');
for my $prelude ('', q{trap '' INT;})
{
	my $id = copy_from_program($prelude);

	sql($s, "SELECT cancel($id)");
	is(outcome($s, $id), 'canceled AP001',
		'so does cancel()' . ($prelude && ', even if it ignores SIGINT'));
}

# dblink
my $connect = 'dblink_connect(%s'
  . literal($node->connstr('postgres')) =~ s/%/%%/gr . ')';
my $named = sprintf $connect, "'c', ";
my $unnamed = sprintf $connect, '';

sql($s, 'CREATE SEQUENCE tries');
is( run(qq{SELECT $named, dblink_exec('c', 'BEGIN; LOCK sink'); SELECT 1 / (nextval('tries') / 3)},
		'max_attempts => 3', "retry_delay => '1ms'"),
	1,
	'a failed attempt leaves neither its dblink connection nor that one\'s locks');
is(run("SELECT $named"), 'OK', 'nor does a job that succeeds');
run("SELECT $unnamed");
is(run(q{SELECT dblink_exec('RESET ALL')}),
	'failed 08003', 'even if the connection has no name');

# temp_buffers
my $use_temp = 'CREATE TEMP TABLE t AS SELECT generate_series(1, 10)';
my $show = 'SHOW temp_buffers';

my $pid = run("$use_temp; SELECT pg_backend_pid()");
is(run('SELECT pg_backend_pid()'),
	$pid, 'a temporary table does not cost a worker');
is(run("SET temp_buffers = '9MB'; $use_temp; $show"),
	'9MB', 'temp_buffers can be set after another job has used them');
run($use_temp);
is(run($show, q{settings => '{"temp_buffers": "10MB"}'}),
	'10MB', 'by settings too');
sql($s,
	"CREATE FUNCTION roomy() RETURNS text SET temp_buffers = '11MB' RETURN current_setting('temp_buffers')"
);
run($use_temp);
is(run('SELECT roomy()'), '11MB', 'and by a function');
is(run("$use_temp; SET temp_buffers = '12MB'"),
	'failed 22023', 'but not after the job itself has');

# Other state that DISCARD ALL leaves
my $seeded = sql($node, 'SET seed = 0.5; SELECT random()');
for my $command ('SELECT setseed(0.5)', 'SET seed = 0.5')
{
	run($command);
	isnt(run('SELECT random()'), $seeded, "random() is random after $command");
}
run('SELECT isn_weak(true)');
is(run('SELECT isn_weak()'), 'false', 'isn is strict again');
run(q{LOAD 'auto_explain'});
is(run(q{SELECT count(*) FROM pg_settings WHERE name LIKE 'auto\_explain.%'}),
	0, 'a library that a job has loaded is gone');
run(q{SELECT pg_backup_start('left open', true)});
is(run('SELECT pg_backup_stop()'), 'failed 55000', 'so is its backup');

for my $end ('', '; SELECT 1 / 0')
{
	run("SELECT pg_create_physical_replication_slot('slot', temporary => true)$end");
	is(sql($s, 'SELECT count(*) FROM pg_replication_slots'),
		0, 'a temporary slot ends with a job that ' . ($end ? 'fails' : 'succeeds'));
}
sql($s, q{SELECT pg_replication_origin_create('origin')});
run(q{SELECT pg_replication_origin_session_setup('origin')});
is(run('SELECT pg_replication_origin_session_is_setup()'),
	'false', 'and so does a replication origin');

my $first = schedule($s, q{ALTER ROLE CURRENT_USER SET work_mem = '7MB'},
	$one, "run_at => now() + '100ms'");
is(run('SHOW work_mem', "depends_on => '{$first}'"),
	'7MB', 'a job gets the defaults that the one before it has stored');

# An error that ends the process
for my $submit (\&schedule, \&spawn)
{
	my $id = $submit->(
		$s, "$use_temp; SET exit_on_error = on; SELECT put('undone'); SELECT 1 / 0",
		'max_attempts => 2', "retry_delay => '1ms'");

	is(outcome($s, $id) . ' ' . job($s, $id, 'attempts') . traces($s),
		'failed 22012 2', 'under exit_on_error a job fails with its own error');
}

$position = log_position($node);
my $id = sql(
	$s, q{
	SELECT schedule(format('SELECT %L::integer', repeat('x', 1000000)),
		max_attempts => 3, retry_delay => '1ms')});
is(outcome($s, $id), 'failed 22P02', 'a huge command fails');
run('SELECT');
poll_until('the last failure to be logged',
	sub { slurp_file($node->logfile, $position) =~ /job $id failed:/ });
cmp_ok(log_position($node) - $position,
	'<', 20_000, 'and only its beginning is logged');

sql($s, "SELECT count(spawn('SELECT 1', task => 'burst')) FROM generate_series(1, 2000)");
sql($s, 'SELECT drain()');
is(sql($s, 'SELECT count(*) FROM jobs WHERE started_at < submitted_at'),
	0, 'no job starts before it is submitted');

is(crashes($node), 0, 'the server never crashed');

done_testing();
