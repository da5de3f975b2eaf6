# The views job_messages and stat_jobs, and who sees what in them and in
# job_attempts.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('messages', init => { extra => [ '--encoding=UTF8', '--locale=C' ] },
	conf => "client_min_messages = error\nlog_min_messages = log");
my $psql = session($node);

sub run
{
	my ($command, $more, $function) = @_;
	my $id = sql($psql,
		"SELECT asyncpool.@{[ $function // 'schedule' ]}(@{[ join ', ', literal($command), $more // () ]})");

	sql($psql, "SELECT asyncpool.wait($id, raise_error => false)");
	return $id;
}

sub messages
{
	my ($id, $columns) = @_;

	return sql($psql,
		"SELECT @{[ $columns // 'attempt, level, message' ]} FROM asyncpool.job_messages WHERE job_id = $id");
}

sql($psql, 'CREATE TABLE t (n integer); CREATE SEQUENCE tries');
for my $function (qw(schedule spawn))
{
	sql($psql, 'ALTER SEQUENCE tries RESTART');
	my $id = run(
		q{DO $$ BEGIN
			RAISE DEBUG 'no'; RAISE LOG 'no';
			RAISE NOTICE 'try %', nextval('tries');
			PERFORM 1 / (currval('tries') - 1);
			RAISE INFO 'b' USING DETAIL = 'd', HINT = 'h'; RAISE WARNING 'c';
		END $$}, q{max_attempts => 2, retry_delay => '0'}, $function);
	is( messages($id, 'attempt, level, message, detail, hint'),
		"1|NOTICE|try 1||\n2|NOTICE|try 2||\n2|INFO|b|d|h\n2|WARNING|c||",
		"$function: the messages of every attempt");
	is(messages(run('SELECT 1', undef, $function)), '', 'the next job has none');

	$id = run(q{DO $$ BEGIN FOR i IN 1..50000 LOOP RAISE NOTICE 'n %', i; END LOOP; END $$},
		undef, $function);
	is(messages($id, 'count(*)'), 1001, 'their number is capped');
	like(messages($id, 'message'), qr/\nn 1000\noutput was cut here; messages not kept: 49000\z/,
		'and the last says so');
}

my $id = run(q{DO $$ BEGIN FOR i IN 1..100 LOOP RAISE NOTICE '%', repeat('x', 100000); END LOOP; END $$});
is(messages($id, q{count(*), count(*) FILTER (WHERE message LIKE '%x... (cut)')}),
	'8|7', 'so is their size');
like(messages(run('VACUUM VERBOSE t')), qr/^1\|INFO\|vacuuming /, 'VACUUM VERBOSE');
is( messages(run(q{SET client_min_messages = warning; DO $$ BEGIN RAISE NOTICE 'a'; RAISE WARNING 'b'; END $$})),
	'1|WARNING|b', 'a job can ask for less');
is( messages(run(q{SET client_encoding = LATIN1; DO $$ BEGIN RAISE NOTICE '%', chr(233); END $$}), 'ascii(message)'),
	233, 'its client_encoding does not garble them');
like(
	messages(run(q{
		CREATE FUNCTION say() RETURNS integer PARALLEL SAFE LANGUAGE plpgsql
			AS $$ BEGIN RAISE NOTICE 'hello'; RETURN 1; END $$;
		SELECT set_config(name, 'on', true) FROM pg_settings
		WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
		SELECT say()})),
	qr/^1\|NOTICE\|hello\z/, 'those of a parallel query are kept');

sql($psql, 'ALTER SEQUENCE tries RESTART');
$id = sql(
	$psql, q{SELECT asyncpool.schedule($j$DO $$ BEGIN
		RAISE NOTICE 'poll %', nextval('tries');
		PERFORM asyncpool.snooze(CASE currval('tries') WHEN 5 THEN interval '1 day' ELSE '0' END);
	END $$ $j$)});
becomes($psql, "SELECT attempt, message FROM asyncpool.job_messages WHERE job_id = $id",
	'1|poll 5', 'of snoozes, only the latest keeps its messages');

# stat_jobs
sql($psql, q{SELECT asyncpool.create_pool('other'), asyncpool.stat_reset()});
is(sql($psql, 'SELECT count(*) FROM asyncpool.stat_jobs'), 0, 'stat_reset() empties stat_jobs');
run('SELECT 1') for 1, 2;
run('SELECT 1', q{pool => 'other'}, 'spawn');
run('SELECT pg_sleep(0.05)', q{name => 'named'});
run('SELECT 1 / 0', q{name => 'named', max_attempts => 3, retry_delay => '0'});
my $counters = 'SELECT pool, kind, jobs_succeeded, jobs_failed, jobs_retried FROM asyncpool.stat_jobs
	ORDER BY pool, kind COLLATE "C"';
is( sql($psql, $counters),
	"default|SELECT 1|2|0|0\ndefault|named|1|1|2\nother|SELECT 1|1|0|0",
	'it counts by pool and kind');
is( sql($psql,
		q{SELECT max_exec_time >= 50, total_exec_time > max_exec_time, total_queue_time > 0, owner = current_user
		  FROM asyncpool.stat_jobs WHERE kind = 'named'}),
	't|t|t|t',
	'with times in milliseconds');
sql($psql, q{SELECT asyncpool.stat_reset('default')});
run('SELECT 1');
is(sql($psql, $counters), "default|SELECT 1|1|0|0\nother|SELECT 1|1|0|0", 'one pool can be reset');

sql(
	$psql, q{
	SELECT count(asyncpool.schedule('SELECT ' || CASE WHEN i % 10 = 0 THEN 1 ELSE -i END))
	FROM generate_series(1, 3000) i;
	SELECT asyncpool.wait(array_agg(id)) FROM asyncpool.jobs WHERE command ~ '^SELECT -?\d+$'});
is( sql($psql,
		q{SELECT count(*) BETWEEN 990 AND 1000, sum(jobs_succeeded) FILTER (WHERE kind = 'SELECT 1' AND pool = 'default')
		  FROM asyncpool.stat_jobs}),
	't|301',
	'it is bounded, and keeps the frequent kinds');

# Rights
sql(
	$psql, q{
	CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN;
	CREATE ROLE monitor LOGIN IN ROLE pg_read_all_stats;
	CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
	GRANT USAGE ON SCHEMA asyncpool TO alice, bob, monitor});
for my $function (qw(schedule spawn))
{
	sql($psql, 'SELECT asyncpool.stat_reset(); SET ROLE alice');
	$id = run(q{DO $$ BEGIN RAISE NOTICE 'secret'; RAISE 'secret' USING DETAIL = 'secret'; END $$},
		q{name => 'hers'}, $function);
	sql($psql, 'RESET ROLE');
	my $everything = "P0001|secret|secret\nNOTICE|secret\nhers";
	my %expected = (alice => $everything, reader => $everything, bob => '',
		monitor => "P0001||\nNOTICE|\nhers");

	is( sql(
			$node, "
			SELECT error_code, error_message, error_detail FROM asyncpool.job_attempts WHERE job_id = $id;
			SELECT level, message FROM asyncpool.job_messages WHERE job_id = $id;
			SELECT kind FROM asyncpool.stat_jobs", user => $_),
		$expected{$_},
		"$function: what $_ sees") for sort keys %expected;
}

sql($psql, 'ANALYZE asyncpool.job');
like(sql($psql, "EXPLAIN ANALYZE SELECT * FROM asyncpool.$_ WHERE job_id = 1"),
	qr/\A(?!.*Rows Removed).*Function Scan on _$_ [^\n]*loops=1\)/s, "$_ visits only the job asked for")
  for qw(job_attempts job_messages);
like(
	sql($psql, "EXPLAIN ANALYZE SELECT * FROM asyncpool.jobs j JOIN asyncpool.$_ ON job_id = j.id WHERE name = 'hers'"),
	qr/Function Scan on _$_ [^\n]*loops=2\)/, "$_ visits only the jobs that it is joined to")
  for qw(job_attempts job_messages);

done_testing();
