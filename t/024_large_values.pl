# asyncpool.max_memory holds against large results and large submissions, and
# whoever waits for a result either gets it or is told why not.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main',
	conf => "asyncpool.max_memory = 4MB\nasyncpool.log_failures = off");
my $limit = 4 * 1024 * 1024;
my $memory = 'SELECT memory_bytes FROM stat_server';
my $waiter = session($node);
my $gate = gate($node);

sql($s, 'CREATE DATABASE other');
my $elsewhere = session($node, dbname => 'other');
sql($elsewhere, 'CREATE EXTENSION asyncpool');
sql($s, q{SELECT create_pool('side')});

# Spawns jobs that all run while $waiter waits for them and for one more, which
# stands at the gate.  Returns their ids once they have ended.
sub run_awaited
{
	my ($count, $command) = @_;
	my $blocker = spawn($s, $gate->command, "pool => 'side'");

	sql($s, 'SELECT stop()');
	my $ids = sql($s,
		'SELECT array_agg(spawn(' . literal($command) . ")) FROM generate_series(1, $count)");

	$waiter->start("SELECT wait('$ids'::bigint[] || $blocker)");
	await_waiters($s, $blocker);
	sql($s, 'SELECT start(); SELECT drain()');
	return $ids;
}

sub end_wait
{
	$gate->release;
	my $result = $waiter->finish;

	$gate->hold;
	sql($s, $memory);
	return $result;
}

sub readable
{
	my ($ids) = @_;

	return sql(
		$s, qq{
		SELECT count(*) FROM jobs
		WHERE id = ANY ('$ids') AND
			CASE WHEN status = 'ok' THEN length(result_json(id)->0->>'x') = 700000 END});
}

my $large = q{SELECT put('ran'); SELECT repeat('x', 700000) AS x};
my $ids = run_awaited(4, $large);
is(end_wait()->{stdout}, 't', 'results beyond the share of finished jobs');
is(readable($ids), 4, 'are there after the wait');
traces($s);

$ids = run_awaited(20, $large);
cmp_ok(sql($s, $memory), '<=', $limit, 'more results than fit do not pass the limit');
is(sql($elsewhere, q{SELECT result_json(spawn('SELECT 1 AS n', max_wait => '0'))}),
	'[{"n": 1}]', 'or keep another database from working');
my $result = end_wait();
is($result->{sqlstate}, '53400', 'the waiter gets an error');
like($result->{stderr}, qr/asyncpool\.max_memory/, 'that names the setting');
is( sql(
		$s, qq{
		SELECT string_agg(concat_ws(' ', n, status, error_code), ', ' ORDER BY n)
		FROM (SELECT count(*) AS n, status, error_code FROM jobs
			  WHERE id = ANY ('$ids') GROUP BY 2, 3) counts}),
	'4 ok, 16 failed 53400',
	'the jobs whose results do not fit have failed');
is(readable($ids), 4, 'the others have their results');
is(traces($s), 'ran ran ran ran', 'and only they have committed');

my $id = spawn($s, $large);
await_status($s, $id, 'ok');
is(sqlstate($s, "SELECT result_json($id)"),
	'54000', 'a job that nobody awaits succeeds without its rows');
is(readable($ids), 4, 'and displaces no result that was awaited');

run_awaited(100,
	q{DO $$ BEGIN RAISE '%', repeat('x', 60000) USING DETAIL = repeat('y', 60000); END $$});
cmp_ok(sql($s, $memory), '<=', $limit, 'large errors do not pass the limit');
is(end_wait()->{sqlstate}, 'P0001', 'and keep their code');

my $submit = q{SELECT spawn('SELECT length($1)', repeat('x', SIZE))};
is(sqlstate($s, 'SELECT remove(wait_any((' . $submit =~ s/SIZE/3500000/r . ')))'),
	'00000', 'finished jobs give way to a large submission');

for my $session ($elsewhere, $s)
{
	schedule($session, 'SELECT 1', "run_at => now() + '1 day'");
	is(sqlstate($s, $submit =~ s/SIZE/5000000/r),
		'53400', 'one that can never fit does not wait for a future job');
	is(sqlstate($s, q{SELECT count(schedule('SELECT 1')) FROM generate_series(1, 100000)}),
		'53400', 'nor does a transaction that can never fit');
}
is( sql($s,
		q{SELECT try_spawn('SELECT $1', repeat('x', 5000000), max_wait => '1 day') IS NULL}),
	't',
	'try_spawn() gives NULL at once');

my $before = sql($s, $memory);
sqlstate($s, q{SELECT spawn('SELECT $1', repeat('x', 500000), depends_on => '{999999}')});
cmp_ok(sql($s, $memory), '<=', $before, 'a submission that fails keeps no memory');

done_testing();
