# A pool's jobs start only while its run_while is true.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server qw(crashes);
use Test::More;

my ($node, $s) = job_node('main', preload => 1, conf => 'max_logical_replication_workers = 0');
my $verdict = q{SELECT run_while_result, run_while_error FROM stat_pools WHERE pool = 'p'};

sub set_condition
{
	my ($target, $query) = @_;

	return sql($target, "SELECT alter_pool('p', run_while => " . literal($query) . ')');
}

sql(
	$s, q{
	CREATE TABLE switch AS SELECT false AS is_on;
	CREATE SEQUENCE numbers;
	CREATE FUNCTION writes() RETURNS boolean LANGUAGE sql AS $$SELECT put('written'); SELECT true$$;
	CREATE FUNCTION stubborn(times integer) RETURNS boolean LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1 .. times LOOP
			BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN END;
		END LOOP;
		RETURN true;
	END $$;
	CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE visitor;
	GRANT USAGE ON SCHEMA asyncpool TO alice, bob, visitor;
	GRANT EXECUTE ON FUNCTION alter_pool TO alice, visitor});

my $id = sql(
	$s, q{
	BEGIN;
	SELECT create_pool('p', run_while => 'SELECT is_on FROM switch') \gset
	SELECT schedule('SELECT 1', pool => 'p');
	COMMIT});
becomes($s, $verdict, 'f|', 'a condition is checked');
is(job($s, $id, 'status, wait_reason'), 'ready|condition', 'and holds a job back');
is( sql($s, q{SELECT state, run_while, run_while_owner = current_user FROM stat_pools WHERE pool = 'p'}),
	'running|SELECT is_on FROM switch|t', 'stat_pools shows it');

sql($s, q{SELECT stop('p'); UPDATE switch SET is_on = true});
becomes($s, $verdict, 't|', 'it is checked again, and outlasts a change of another setting');
is(job($s, $id, 'wait_reason'), 'pool_stopped', 'it does not override stop()');
sql($s, q{SELECT start('p')});
is(outcome($s, $id), 'ok', 'the job runs once both allow it');

sql($s, q{BEGIN; SELECT alter_pool('p', run_while => 'SELECT false'); ROLLBACK});
is(sql($s, q{SELECT run_while FROM stat_pools WHERE pool = 'p'}),
	'SELECT is_on FROM switch', 'a change can be rolled back');

# Each new condition begins with no verdict, so this job never finds a gap.
set_condition($s, 'SELECT false');
$id = schedule($s, 'SELECT 1', "pool => 'p'");
for my $case (
	[ 'SELECT NULL::boolean', '' ],
	[ 'SELECT true WHERE false', '' ],
	[ 'SELECT 1 / 0 = 0', 'division by zero' ],
	[ 'SELECT 1', 'the query must give one column, of type boolean' ],
	[ 'VALUES (true), (true)', 'the query gave more than one row' ],
	[ 'SELECT writes()', 'cannot execute INSERT in a read-only transaction' ],
	[ q{SELECT nextval('numbers') > 0}, 'cannot execute nextval() in a read-only transaction' ],
	[ 'SELECT stubborn(1)', 'the query took longer than one second' ],
	[ 'SELECT stubborn(100000)', 'the query took longer than one second' ])
{
	set_condition($s, $case->[0]);
	becomes($s, $verdict, "f|$case->[1]", "not true: $case->[0]");
}

is(sqlstate($s, "SELECT alter_pool('p', run_while => '$_->[0]')"), $_->[1], "refused: $_->[0]")
  for [ 'SELEC true', '42601' ], [ 'DELETE FROM switch RETURNING true', '22023' ],
  [ 'SELECT true; SELECT true', '22023' ], [ 'SELECT $1', '22023' ], [ ' ', '22023' ];
is(sqlstate($node, q{SET ROLE visitor; SELECT alter_pool('p', run_while => 'SELECT true')}),
	'42501', 'refused: a role that cannot log in');

my $alice = session($node, user => 'alice');
set_condition($alice, q{SELECT set_config('role', rolname, true) > '' FROM pg_roles WHERE rolsuper});
becomes_cmp($s, $verdict, '=~', qr/^f\|permission denied to set role/,
	'it cannot become another role');
set_condition($alice, 'SELECT NOT is_on FROM switch');
sql($s, q{SELECT alter_pool('p', max_workers => 3)});
becomes($alice, $verdict, 'f|permission denied for table switch',
	'it has the rights of the role that set it, whoever else alters the pool');
is( sql($node,
		q{SELECT run_while, run_while_owner, run_while_result, run_while_error FROM stat_pools WHERE pool = 'p'},
		user => 'bob'),
	'<insufficient privilege>|alice|f|<insufficient privilege>',
	'other roles see only the verdict');

$alice = undef;
sql($s, 'ALTER ROLE alice NOLOGIN');
becomes($s, $verdict, 'f|role "alice" is not permitted to log in', 'a role can be locked out');
sql($s, 'DROP OWNED BY alice; DROP ROLE alice');
is(job($s, $id, 'status, attempts'), 'ready|0', 'the job has waited through all that');
is(sql($s, 'SELECT count(*) FROM jobs'), 2, 'checks leave nothing in the history');

# In this copy the condition's role is missing.
my $folder = PostgreSQL::Test::Utils::tempdir();
sql($s, q{SELECT create_pool('q', run_while => format('SELECT is_on FROM switch /* %s */',
	(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i)))});
sql($s, q{SELECT alter_pool('q', max_workers => 3); UPDATE switch SET is_on = false});
poll_sql($s, q{SELECT NOT run_while_result FROM stat_pools WHERE pool = 'q'});
my $other = schedule($s, 'SELECT 1', "pool => 'q'");
sql($s, 'CREATE DATABASE copy');
$node->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'postgres' ], 'pg_dump');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'copy', "$folder/dump" ], 'pg_restore');
my $copy = session($node, dbname => 'copy');
sql($copy, 'SET client_min_messages = error; SELECT adopt()');
becomes($copy, $verdict, 'f|the role that set run_while does not exist',
	'a condition whose role is gone passes to no other');
is(job($copy, $other, 'wait_reason'), 'condition', 'a restored condition holds jobs back');
sql($copy, 'UPDATE switch SET is_on = true');
is(outcome($copy, $other), 'ok', 'and lets them go');
$copy = undef;
is(sqlstate($s, 'DROP DATABASE copy'), '00000', 'checks do not keep a database from being dropped');

# The launcher takes one slot, which leaves one.
$node->append_conf('postgresql.conf', 'max_worker_processes = 2');
$node->restart;
$s = session($node);
becomes($s, q{SELECT run_while_result FROM stat_pools WHERE pool = 'q'}, 'f', 'it survives a restart');
is(job($s, $other, 'status, wait_reason'), 'ready|condition', 'and no job slips through');
set_condition($s, '');
is(outcome($s, $id), 'ok', 'the empty string removes it');
is(sql($s, q{SELECT num_nonnulls(run_while, run_while_owner, run_while_result, run_while_error)
	FROM stat_pools WHERE pool = 'p'}), 0, 'from stat_pools too');

set_condition($s, 'SELECT pg_sleep(600) IS NULL');
sql($s, q{SELECT count(schedule('SELECT pg_sleep(0.01)')) FROM generate_series(1, 20000)});
sql($s, 'UPDATE switch SET is_on = true');
is(outcome($s, $other), 'ok', 'one slot serves a backlog, a slow condition and a prompt one');
becomes_cmp($s, q{SELECT jobs_succeeded FROM stat_pools WHERE pool = 'default'},
	'>', 20, 'and the backlog advances');
is(crashes($node), 0, 'nothing crashed');

done_testing();
