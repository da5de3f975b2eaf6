# What a DBA does to the journal, where it meets a job's rights, size or time.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $admin) = job_node('main');
my $app;

sql(
	$admin, q{
	CREATE ROLE app LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO app;
	CREATE FUNCTION private(n bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE
		AS 'BEGIN RETURN n; END';
	REVOKE ALL ON FUNCTION private FROM PUBLIC;
	CREATE INDEX ON asyncpool.job_state (private(id));
	CREATE INDEX ON asyncpool.job_state (error_message);
	ALTER TABLE asyncpool.job_state ADD seq bigserial});
$app = session($node, user => 'app');

is(outcome($app, schedule($app, 'SELECT 1')),
	'ok', "a default and an index need no rights of the job's owner");
is( outcome(
		$app,
		schedule(
			$app, q{SELECT string_agg(md5(n::text), '')::integer FROM generate_series(1, 400) n})),
	'failed 22P02',
	'an error that is too long for an index is still recorded');

for my $limit (q{timeout => '3s'}, q{settings => '{"statement_timeout": "3s"}'})
{
	my $gate = gate($node);
	my $id = schedule($admin, 'SELECT ' . $gate->call . q{, schedule('SELECT put(''child'')')}, $limit);

	$gate->await;
	my $pid = job($admin, $id, 'pid');
	sql($admin, 'BEGIN; LOCK asyncpool.job IN SHARE MODE');
	$gate->release;
	poll_sql($node, "SELECT count(*) FROM pg_stat_activity WHERE pid = $pid", '0');
	sql($admin, 'COMMIT');

	is(outcome($admin, $id), 'ok', "$limit is not used up by a lock on the journal");
	sql($admin, 'SELECT drain()');
	is(traces($admin), 'child', 'and the job takes effect once');
}

# The update, in a database that has readers of the journal.
sql($admin, 'CREATE DATABASE old; CREATE ROLE backup LOGIN');
my $old = session($node, dbname => 'old');
sql(
	$old, q{
	CREATE EXTENSION asyncpool VERSION '1.0';
	SELECT asyncpool.schedule('SELECT 1');
	GRANT USAGE ON SCHEMA asyncpool TO backup;
	GRANT SELECT ON ALL TABLES IN SCHEMA asyncpool TO backup;
	CREATE VIEW public.errors AS SELECT id, error_message FROM asyncpool.job_state;
	GRANT SELECT ON public.errors TO backup});

my $dumper = session($node, dbname => 'old');
sql($dumper, 'SET application_name = pg_dump; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
is(sqlstate($old, 'ALTER EXTENSION asyncpool UPDATE'), '55006', 'the update is refused during a dump');
sql($dumper, 'COMMIT');
is(sqlstate($old, 'ALTER EXTENSION asyncpool UPDATE'),
	'00000', 'afterwards it passes, in spite of a view on a table');
$node->command_like(
	[ 'pg_dump', '--username=backup', 'old' ],
	qr/GRANT SELECT ON TABLE asyncpool.marker TO backup/,
	'whoever could dump the journal still can, and the dump has that right');

done_testing();
