# Queries on the view jobs find what a look at every job would, and read little
# besides.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('queries');
my $psql = session($node);

# Each kind of job has both filler and a few that the queries are after.
sql(
	$psql, q{
	SET search_path = asyncpool, public;
	SELECT create_pool('stopped'), stop('stopped');
	SELECT spawn('SELECT 1 / 0', name => 'rare', task => 'few') AS spawned,
		schedule('SELECT 1 / 0', name => 'rare', task => 'few', dedupe_key => 'd') AS failed,
		schedule('SELECT 1', run_at => now() + '1 day', serial_key => 's') AS delayed,
		schedule('SELECT 1', pool => 'stopped', idempotency_key => 'i') AS ready,
		spawn('SELECT 1', pool => 'stopped') \gset
	SELECT schedule('SELECT 1', depends_on => ARRAY[:failed]),
		schedule('SELECT 1', depends_on => ARRAY[:delayed], name => 'rare'),
		schedule('SELECT 1', depends_on => ARRAY[schedule('SELECT 1')], run_if => 'failed');
	SELECT count(schedule('SELECT 1', name => 'common')), count(spawn('SELECT 1', name => 'common'))
	FROM generate_series(1, 1500);
	SELECT drain();
	CREATE TABLE public.mine AS SELECT unnest(ARRAY[:spawned, :failed, :ready, 0]) AS id;
	ANALYZE mine;

	-- How many rows the scans of the view have returned or thrown away
	CREATE FUNCTION public.scanned(query text) RETURNS numeric LANGUAGE plpgsql AS $$
	DECLARE
		plan jsonb;
	BEGIN
		EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
		RETURN (
			SELECT coalesce(sum(((node -> 'Actual Rows')::numeric
				+ coalesce((node -> 'Rows Removed by Filter')::numeric, 0))
				* (node -> 'Actual Loops')::numeric), 0)
			FROM jsonb_path_query(plan, 'strict $.** ? (@."Relation Name" == "_jobs")') node);
	END $$});
my ($spawned, $failed) = split /\|/, sql($psql, 'SELECT :spawned, :failed');

# Compares a query with the same on a copy, which no condition can reach into.
sub agrees
{
	my ($query, $rows, $test) = @_;
	my $copy = 'WITH jobs AS MATERIALIZED (SELECT * FROM asyncpool.jobs)';
	my $found = sql($psql, $query);

	$test = join ': ', grep { defined } $test, $query =~ s/\d{3,}/N/gr;
	is($found, sql($psql, "$copy $query"), $test);
	is(scalar(my @lines = split /\n/, $found), $rows, "... with $rows rows");
	return;
}

sub is_narrow
{
	my ($query, $rows) = @_;

	agrees($query, $rows);
	cmp_ok(sql($psql, "SELECT scanned(\$q\$$query\$q\$)"),
		'<=', $rows + 35, '... and few others read');
	return;
}

my @orders = ('id DESC', 'id', 'submitted_at DESC, id DESC', 'submitted_at, id');
my @conditions = (
	[ "id = $spawned" => 1 ],
	[ "$failed = id" => 1 ],
	[ "id = ${failed}::smallint" => 1 ],
	[ "id IN ($failed, $spawned, $failed, NULL, 0)" => 2 ],
	[ "id = $failed OR id = $spawned" => 2 ],
	[ "id = ANY ('{}')" => 0 ],
	[ "id = $failed AND id = $spawned" => 0 ],
	[ "id = $failed AND status = 'ok'" => 0 ],
	[ "id > $failed AND id <= $failed + 3" => 3 ],
	[ 'id > 9223372036854775807' => 0 ],
	[ 'id < (SELECT NULL::bigint)' => 0 ],
	[ 'id IN (SELECT id FROM mine)' => 3 ],
	[ "id = ANY (task('few'))" => 2 ],
	[ "id IN (SELECT unnest(task('few')))" => 2 ],
	[ "task = 'few'" => 2 ],
	[ "task = 'few' AND run = 1" => 2 ],
	[ "task = 'few' AND run = 2" => 0 ],
	[ "name = 'rare'" => 3 ],
	[ "name = 'rare'::varchar" => 3 ],
	[ "name IN ('rare', 'none', 'rare')" => 3 ],
	[ "name = 'rare' AND status = 'failed'" => 2 ],
	[ "name = 'common' AND status = 'failed'" => 0 ],
	[ "dedupe_key = 'd'" => 1 ],
	[ "serial_key = 's'" => 1 ],
	[ "idempotency_key = 'i'" => 1 ],
	[ "dedupe_key = 'd' OR name = 'rare' OR serial_key = 's'" => 4 ],
	[ "status = 'failed'" => 2 ],
	[ "status IN ('canceled', 'skipped')" => 2 ],
	[ "status = 'ready'" => 2 ],
	[ "status = 'delayed' OR status = 'blocked'" => 2 ],
	[ "status = 'running'" => 0 ],
	[ "status <> 'ok'" => 8 ],
	[ "status = 'nonsense'" => 0 ],
	[ 'finished_at IS NULL' => 4 ]);

is_narrow("SELECT id, status FROM jobs WHERE $_->[0] ORDER BY id", $_->[1])
  for @conditions;
for my $order (@orders)
{
	is_narrow("SELECT id FROM jobs $_ ORDER BY $order LIMIT 5", 5)
	  for '', "WHERE name = 'common'", "WHERE status = 'ok'", "WHERE status <> 'ok'";
	agrees("SELECT id FROM jobs $_ ORDER BY $order", 3000)
	  for "WHERE name = 'common'";
}
is_narrow('SELECT * FROM mine JOIN jobs USING (id) ORDER BY id DESC LIMIT 2', 2);
is_narrow('SELECT j FROM mine LEFT JOIN jobs j USING (id) ORDER BY mine.id', 4);
is_narrow('SELECT (SELECT args FROM jobs WHERE id = mine.id), 1 FROM mine', 4);
is_narrow('SELECT min(id), max(id), max(submitted_at) FROM jobs', 1);
is_narrow(
	"SELECT b.id FROM jobs a JOIN jobs b USING (name) WHERE a.dedupe_key = 'd' ORDER BY 1", 3);

# Conditions that a search cannot follow must hide nothing.
agrees("SELECT id FROM jobs WHERE $_->[0] ORDER BY id", $_->[1])
  for [ "id = $failed OR status = 'ready'" => 3 ],
  [ "id = ${failed}::numeric" => 1 ],
  [ "id = ALL ('{}') AND name LIKE 'r%'" => 3 ],
  [ "id = id + 0 AND name > 'd'" => 3 ],
  [ "upper(status) = 'FAILED'" => 2 ];

sql(
	$psql, q{
	SET plan_cache_mode = force_generic_plan;
	PREPARE matching (text, text[]) AS
		SELECT id FROM jobs WHERE name = $1 AND status = ANY ($2) ORDER BY submitted_at DESC LIMIT 9});
is(sql($psql, "EXECUTE matching('rare', '{failed}')"),
	"$failed\n$spawned", 'a generic plan follows its parameters');
is(sql($psql, "EXECUTE matching(NULL, '{ok}'); EXECUTE matching('rare', NULL)"),
	'', 'null ones too');
is(sql($psql, q{SELECT scanned($$EXECUTE matching('rare', '{failed}')$$)::int}),
	2, 'and reads no other job');

# More jobs in a state than one pass may list
sql(
	$psql, q{
	SELECT count(schedule('SELECT 1', depends_on => ARRAY[:ready])),
		count(spawn('SELECT 1', pool => 'stopped'))
	FROM generate_series(1, 1100)});
for my $order (@orders[ 0, 1 ])
{
	agrees("SELECT id FROM jobs WHERE status = '$_->[0]' ORDER BY $order", $_->[1])
	  for [ blocked => 1101 ], [ ready => 1102 ];
}
sql($psql, 'SELECT cancel(:ready)');
is(sql($psql, "SELECT count(*) FROM jobs WHERE status = 'canceled'"),
	1102, 'a cascade shows at once, recorded or not');

sql($psql, "BEGIN; SELECT schedule('SELECT 1'), cancel(:delayed), retry($failed)");
agrees("SELECT id FROM jobs WHERE status = '$_->[0]' ORDER BY id", $_->[1], 'uncommitted')
  for [ blocked => 3 ], [ failed => 2 ];
is(sql($psql, "SELECT count(schedule('SELECT 1')) FROM jobs WHERE status = 'blocked'"),
	3, 'a query does not see the jobs that it schedules');
sql($psql, 'ROLLBACK');
is( sql(
		$psql, q{
		SELECT count(spawn('SELECT 1', name => 'rare')) FROM jobs WHERE name = 'rare'}),
	3,
	'or spawns');

sql($psql, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM mine');
sql($node, q{SELECT asyncpool.schedule('SELECT 1', run_at => now() + '1 day')});
is(sql($psql, "SELECT count(*) FROM jobs WHERE status = 'delayed'; COMMIT"),
	1, 'or those that are newer than its snapshot');

sql(
	$psql, q{
	SELECT schedule($$SELECT asyncpool.schedule('SELECT 1') FROM generate_series(1, 3)$$,
		wait_for_children => true) AS parent \gset
	SELECT wait(:parent)});
is_narrow('SELECT id FROM jobs WHERE parent = ' . sql($psql, 'SELECT :parent') . ' ORDER BY id', 3);

# Rows from elsewhere are in no order, and their jobs are not in memory.
sql(
	$psql, q{
	SELECT drain();
	INSERT INTO job (id, origin, submitted_at, owner, needs_login, command)
	SELECT 100000 + n, 0, submitted_at - n * interval '1 ms', owner, true, command
	FROM job, generate_series(1, 3) n WHERE id = :parent;
	INSERT INTO job (id, origin, submitted_at, owner, needs_login, command)
	SELECT -5, 0, clock_timestamp(), owner, true, command FROM job WHERE id = :parent});
for my $when ('arrived', 'loaded')
{
	agrees("SELECT id FROM jobs ORDER BY $_ LIMIT 20", 20, $when) for @orders;
	agrees("SELECT id FROM jobs WHERE status = 'blocked' ORDER BY id", 5, $when);
	last if $when eq 'loaded';
	$psql->quit;
	$node->restart;
	$psql = session($node);
	sql($psql, 'SET client_min_messages = error; SET search_path = asyncpool, public');
}

# A role's own function is given only its own rows, however cheap it claims to be.
sql(
	$psql, q{
	CREATE ROLE bob LOGIN;
	CREATE ROLE reader IN ROLE pg_read_all_data;
	CREATE ROLE monitor IN ROLE pg_read_all_stats;
	GRANT USAGE ON SCHEMA asyncpool TO bob, monitor;
	SELECT wait(spawn('SELECT 1', name => 'rare'));
	SELECT schedule('SELECT $1::text', 'secret'::text, name => 'full', retry_delay => '3s',
		notify => 'chan', settings => '{"work_mem": "9MB", "timezone": "Asia/Tokyo"}',
		total_timeout => '1 day', idempotency_key => 'key', retry_on => '{40}',
		meta => '{"a": 1}') AS id \gset
	CREATE FUNCTION public.is_bobs(text) RETURNS boolean LANGUAGE plpgsql COST 0.001 AS $$
	BEGIN
		ASSERT $1 = 'SELECT ''bob''';
		RETURN true;
	END $$;
	SET ROLE bob;
	SELECT schedule($$SELECT 'bob'$$, name => 'rare')});
is(sql($psql, "SELECT count(*) FROM (SELECT FROM jobs WHERE is_bobs(command) AND $_) j"),
	1, "bob sees only his own job: $_")
  for 'true', "name = 'rare'", "status <> 'running' OR true", 'id > 0 ORDER BY submitted_at';
is( sql(
		$psql, "SELECT count(*) FROM jobs WHERE id = $failed OR dedupe_key = 'd';
		SELECT count(*) FROM jobs WHERE status = 'failed'"),
	"0\n0",
	'even if he asks for others');

my $whole = q{
	SELECT args, retry_delay, notify, settings ->> 'work_mem', settings ->> 'TimeZone',
		settings ->> 'search_path', total_timeout, idempotency_key, retry_on, meta
	FROM jobs WHERE name = 'full'};

is( sql($psql, "SET ROLE reader; $whole"),
	'["secret"]|00:00:03|chan|9MB|Asia/Tokyo|asyncpool, public|1 day|key|{40}|{"a": 1}',
	'pg_read_all_data sees all that was submitted');
is(sqlstate($psql, 'SELECT cancel(:id)'), '42501', 'but controls nothing');
is( sql(
		$psql, "SET ROLE monitor; $whole;
		SELECT count(*) FROM jobs WHERE idempotency_key = 'key'"),
	"|00:00:03|chan||||1 day||{40}|\n0",
	'pg_read_all_stats neither sees what is private nor finds a job by it');

done_testing();
