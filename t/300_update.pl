# A package upgrade.  After the restart a database that is still at 1.0 works as
# before, and ALTER EXTENSION UPDATE can be run under load.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(:all);
use AsyncpoolTest::Server qw(crashes);
use PostgreSQL::Test::Utils ();
use Test::More;

my $version = q{SELECT extversion FROM pg_extension WHERE extname = 'asyncpool'};
my $old = release_node('main', preload => 1);

# Version 1.0 stores the half of a character that this error quotes.
my $garbled = sql(
	$old, q{
	SELECT asyncpool.schedule($$SELECT to_date('März 2027', 'DD.MM.YYYY')$$) AS id \gset
	SELECT :id WHERE asyncpool.wait(:id, raise_error => false)});
my $highest = sql($old, 'SELECT max(id) FROM asyncpool.jobs');

my $node = restart_upgraded($old);
await_tick($node);

my $session = session($node);
is(sql($session, $version), '1.0', 'cron entries fire in a database at 1.0');
is($session->attempt('SELECT count(*) FROM asyncpool.jobs')->{stderr},
	'', 'which is not taken for a copy');
has_contents($session, 'at 1.0');

# Every function, called with the parameters that it has in the database.
sub use_everything
{
	my ($name) = @_;

	is( sql(
			$session, q{
			SELECT asyncpool.create_pool('brief', max_workers => 1) \gset
			SELECT asyncpool.alter_pool('brief', rate_limit => 900), asyncpool.stop('brief') \gset
			SELECT asyncpool.schedule('SELECT $1 + 1 AS n', 1, pool => 'brief', name => 'a') AS a \gset
			SELECT asyncpool.try_schedule('SELECT 1', pool => 'brief') AS b \gset
			SELECT asyncpool.prioritize(:a, 5), asyncpool.cancel(:b), asyncpool.status(:a);
			SELECT asyncpool.retry(:b);
			SELECT asyncpool.start('brief') \gset
			SELECT asyncpool.wait_any(:b) = :b, asyncpool.wait(:a), asyncpool.drain('brief');
			SELECT asyncpool.result_json(:a), n FROM asyncpool.result(:a) AS r(n integer);
			SELECT asyncpool.result_json(asyncpool.spawn($$
				SELECT asyncpool.report_progress(1, 2);
				SELECT asyncpool.dependency('a') < asyncpool.current_job() AS later,
					asyncpool.current_priority() AS priority$$, depends_on => ARRAY[:a]));
			SELECT asyncpool.wait(asyncpool.try_spawn('SELECT 1')), asyncpool.graph(:a) <> '';
			SELECT id AS c FROM asyncpool.schedule_graph('[{"name": "c", "command": "SELECT 3 AS n"}]',
				task => 'brief') \gset
			CALL asyncpool.watch(asyncpool.task('brief'));
			SELECT asyncpool.cron('brief', '100 years', 'SELECT $1 AS n', 4, pool => 'brief') \gset
			SELECT asyncpool.cron_run('brief') AS d \gset
			SELECT asyncpool.result_json(:c), asyncpool.result_json(:d);
			SELECT asyncpool.remove(ARRAY[:a, :b, :c, :d]), asyncpool.uncron('brief');
			SELECT asyncpool.stat_reset('brief'), asyncpool.drop_pool('brief'), asyncpool.adopt()}
		) . "\n",
		<<~'END', "$name: every function works");
		1|1|ready
		1
		t|t|t
		[{"n": 2}]|2
		[{"later": true, "priority": 0}]
		t|t
		[{"n": 3}]|[{"n": 4}]
		4|
		||0
		END
	return;
}
use_everything('at 1.0');

# Sessions that submit and wait until told to stop, and jobs that submit jobs.
sql(
	$session, q{
	CREATE TABLE asked (id bigint);
	CREATE TABLE done (id bigint);
	CREATE TABLE enough ();
	CREATE PROCEDURE produce(waiting boolean) LANGUAGE plpgsql AS $$
	DECLARE
		id bigint;
	BEGIN
		WHILE NOT EXISTS (TABLE enough) LOOP
			id := asyncpool.schedule($job$
				INSERT INTO done VALUES (asyncpool.current_job());
				INSERT INTO asked
				SELECT asyncpool.schedule('INSERT INTO done VALUES (asyncpool.current_job())')$job$,
				task => 'load');
			INSERT INTO asked VALUES (id);
			COMMIT;
			IF waiting THEN
				PERFORM asyncpool.wait(id);
				PERFORM FROM asyncpool.jobs j WHERE j.id = (SELECT max(a.id) FROM asked a);
				PERFORM FROM asyncpool.cron_jobs, asyncpool.stat_pools;
			END IF;
			COMMIT;
			PERFORM pg_sleep(0.002);
			COMMIT;
		END LOOP;
	END
	$$;
	PREPARE lookup AS SELECT status FROM asyncpool.jobs WHERE name = 'ok';
	EXECUTE lookup});

sub await_progress
{
	my $done = sql($session, 'SELECT count(*) FROM done');

	return poll_sql($session, "SELECT count(*) > $done + 100 FROM done");
}

my $gate = gate($node);
my $spanning = sql($session,
	"SELECT asyncpool.schedule('SELECT @{[ $gate->call ]}; SELECT 42 AS n')");
$gate->await;
my $waiter = session($node)->start("SELECT asyncpool.result_json($spanning)");
await_blocked($session, $waiter->pid);
my @producers = map { session($node)->start("CALL produce($_)") } qw(false true);
await_progress();

is( session($node)->attempt('BEGIN; ALTER EXTENSION asyncpool UPDATE; ROLLBACK')->{stderr},
	'', 'an update can be rolled back under load');
await_progress();
is(session($node)->attempt('ALTER EXTENSION asyncpool UPDATE')->{stderr},
	'', 'the update succeeds under load');
is(sql($session, $version), '1.1', 'and reaches 1.1');
is( sql($session, q{SELECT obj_description(oid, 'pg_extension') FROM pg_extension WHERE extname = 'asyncpool'}),
	sql($session, q{SELECT comment FROM pg_available_extensions WHERE name = 'asyncpool'}),
	'with the description of 1.1');
await_progress();

$gate->release;
is($waiter->output, '[{"n": 42}]', 'a job and its waiter last through the update');
sql($session, 'INSERT INTO enough DEFAULT VALUES');
is($_->finish->{stderr}, '', 'a session that submitted throughout saw no error')
  for @producers;
poll_sql($session, q{SELECT sum(pending + running) FROM asyncpool.tasks WHERE task = 'load'}, 0);
sql($session, q{SELECT asyncpool.wait(asyncpool.task('load'))});
is( sql($session, 'SELECT count(*), count(DISTINCT id) FROM done'),
	sql($session, 'SELECT count(*), count(*) FROM asked'),
	'each of their jobs ran once');
cmp_ok(sql($session, 'SELECT min(id) FROM asked'),
	'>', $highest, 'no id is given out again');

is(sql($session, 'EXECUTE lookup'), 'ok', 'a prepared statement still works');
use_everything('updated');
has_contents($session, 'updated');
has_grants($session, 'updated');

# A dump would fail on invalid text, and lose grants that the update had taken
# for the extension's own.
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'a dump after the update');
sql($session, 'CREATE DATABASE copy');
my $copy = session($node, dbname => 'copy');
is($copy->attempt("\\i $dump")->{stderr}, '', 'restores without a complaint');
$copy = session($node, dbname => 'copy');
has_grants($copy, 'restored');
is(sql($copy, "SELECT status, error_code FROM asyncpool.jobs WHERE id = $garbled"),
	'failed|22007', 'the update mended the invalid text of an error');
sql($session, "SELECT asyncpool.remove($garbled)");

is(crashes($node), 0, 'the server did not crash');
$node->restart;
has_contents($node, 'after another restart');
finishes_its_jobs($node, 'updated');

done_testing();
