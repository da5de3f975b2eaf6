# No value in one row of the journal can spoil a restore.  Only a job that needs
# what is missing suffers.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my $node = new_node('main');
my $original = session($node);

create_ledger($original);
sql(
	$original, qq{
	CREATE SCHEMA omitted;
	CREATE TYPE omitted.mood AS ENUM ('calm');
	CREATE TYPE dropped AS ENUM ('calm');
	CREATE TYPE renamed AS ENUM ('calm');
	CREATE TYPE "Odd, ""name""" AS ENUM ('calm');
	CREATE TEMPORARY TABLE fleeting (n integer);
	SELECT asyncpool.create_pool('paused'), asyncpool.stop('paused');

	-- This makes text that is not valid, as some of PostgreSQL's messages do.
	CREATE CAST (bytea AS text) WITHOUT FUNCTION;
	CREATE FUNCTION garbled() RETURNS text RETURN '\\x4dc3'::bytea::text;
	CREATE PROCEDURE complain(words text) LANGUAGE plpgsql
		AS 'BEGIN RAISE USING MESSAGE = words, DETAIL = words, HINT = words; END'});

# Each of these jobs ends in the original.
my %finished = (
	'enum result' => q{SELECT 'calm'::omitted.mood},
	'array result' => q{SELECT '{calm}'::omitted.mood[]},
	'dropped result' => q{SELECT 'calm'::dropped},
	'temporary result' => 'CREATE TEMPORARY TABLE t AS SELECT 1 AS n; SELECT t FROM t',
	'plain result' => 'SELECT 42 AS n',
	'date error' => q{SELECT to_date('März 2027', 'DD.MM.YYYY')},
	'garbled error' => 'CALL complain(garbled())',
	'long error' => q{CALL complain('x' || repeat('€', 50000))},
	'garbled result' => 'SELECT garbled() AS word',
	'garbled progress' => 'SELECT asyncpool.report_progress(1, 2, garbled())',
	'long progress' => q{SELECT asyncpool.report_progress(1, 2, 'x' || repeat('€', 200))});
sql($original,
	"SELECT asyncpool.schedule(@{[ mark($_, $finished{$_}) ]}, name => '$_', task => 'finished')")
  for sort keys %finished;
sql($original, q{SELECT asyncpool.wait(asyncpool.task('finished'), raise_error => false)});

# Each of these runs in the copy.
my %arguments = (
	array => q{'{calm}'::omitted.mood[]},
	dropped => q{'calm'::dropped},
	odd => q{'calm'::"Odd, ""name"""},
	omitted => q{'calm'::omitted.mood},
	plain => '42',
	renamed => q{'calm'::renamed},
	temporary => 'ROW(1)::fleeting');
sql(
	$original, qq{
	SELECT asyncpool.schedule('INSERT INTO ledger VALUES (''$_ '' || \$1::text)', $arguments{$_},
		name => '$_', task => 'pending', pool => 'paused');
	SELECT asyncpool.cron('$_', '100 years', 'SELECT \$1::text', $arguments{$_})})
  for sort keys %arguments;
sql($original, 'DROP TYPE dropped; ALTER TYPE renamed RENAME TO other');

is(sqlstate($original, "SELECT asyncpool.$_"), '22021', "invalid text is refused: $_")
  for (
	q{schedule('SELECT 1 -- ' || garbled())},
	q{schedule('SELECT $1', garbled())},
	q{schedule('SELECT $1', ARRAY[garbled()])},
	q{schedule('SELECT $1::text', args_json => jsonb_build_array(garbled()))},
	q{schedule('SELECT 1', settings => jsonb_build_object('my.word', garbled()))},
	(map { "schedule('SELECT 1', $_ => garbled())" } qw(name task notify dedupe_key serial_key)),
	q{schedule_graph(jsonb_build_array(jsonb_build_object('command', 'SELECT 1', 'name', garbled())))},
	q{cron(garbled(), '@daily', 'SELECT 1')},
	q{cron('entry', '@daily # ' || garbled(), 'SELECT 1')},
	q{cron('entry', '@daily', 'SELECT $1', garbled())},
	q{create_pool(garbled())});

$node->command_ok([ 'pg_dump', '--exclude-schema=omitted', '-f', $dump, 'postgres' ],
	'a dump without one schema');
sql($original, 'CREATE DATABASE copy');
is(session($node, dbname => 'copy')->attempt("\\i $dump")->{stderr},
	'', 'restores without a complaint');

my $copy = session($node, dbname => 'copy');
my $history = q{
	SELECT id, name, status, error_code, md5(error_message), progress_message
	FROM asyncpool.jobs WHERE task = 'finished' ORDER BY id};
is(sql($copy, $history), sql($original, $history), 'the history is complete');
is(sql($copy, 'SELECT asyncpool.adopt()'),
	2 * keys %arguments, 'adopt() finds only the pending jobs and the entries');

sql(
	$copy, q{
	SELECT asyncpool.start('paused');
	SELECT asyncpool.wait(asyncpool.task('pending'), raise_error => false), asyncpool.drain()});
my $outcomes = 'array:42704 dropped:42704 odd:ok omitted:42704 plain:ok renamed:ok temporary:42704';
is( sql($copy,
		q{SELECT string_agg(name || ':' || coalesce(error_code, status), ' ' ORDER BY name) FROM asyncpool.jobs WHERE task = 'pending'}),
	$outcomes,
	'only the jobs that need a missing type fail');
is( marks($copy),
	join(' ', sort 'odd calm', 'plain 42', 'renamed calm', grep { !/error/ } keys %finished),
	'no finished job runs again');
is( sql($copy, q{SELECT asyncpool.result_json(id) FROM asyncpool.jobs WHERE name = 'plain result'}),
	'[{"n": 42}]',
	'other results can be read');

is( sql(
		$copy, q{
		SELECT array_agg(asyncpool.cron_run(name)) AS ids FROM asyncpool.cron_jobs \gset
		SELECT asyncpool.wait(:'ids', raise_error => false) \gset
		SELECT string_agg(task || ':' || coalesce(error_code, status), ' ' ORDER BY task) FROM asyncpool.jobs WHERE id = ANY (:'ids')}),
	$outcomes,
	'and likewise the jobs of cron entries');

$node->command_ok([ 'pg_dump', '-f', $dump, 'copy' ], 'the copy can be dumped in turn');
sql($original, 'CREATE DATABASE second');
is(session($node, dbname => 'second')->attempt("\\i $dump")->{stderr}, '', 'and restored');

done_testing();
