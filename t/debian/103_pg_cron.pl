# examples/from_pg_cron.sql moves the jobs of a real pg_cron, and a job that has
# moved runs in the same surroundings as before.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use Test::More;

# pg_cron may start no job, so it connects to nothing.
my $node = new_node(
	'main', conf => q{
	shared_preload_libraries = 'asyncpool, pg_cron'
	cron.max_running_jobs = 0
	timezone = 'Europe/Paris'});

my $surroundings = q{
	SELECT concat_ws('; ', current_user, current_setting('search_path'),
		current_setting('TimeZone'), current_setting('DateStyle'),
		current_setting('IntervalStyle'), current_setting('work_mem'),
		current_setting('row_security'), current_setting('app.tenant', true),
		current_setting('otel.trace', true), (SELECT count(*) FROM public.notes)) AS seen};

sql(
	$node, qq{
	CREATE EXTENSION pg_cron;
	CREATE DATABASE warehouse;
	CREATE TABLE notes AS SELECT unnest('{clerk,other}'::text[]) AS author;
	ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON notes USING (author = current_user);

	CREATE ROLE clerk LOGIN;
	CREATE ROLE retired LOGIN;
	GRANT SELECT ON notes TO clerk;
	GRANT USAGE ON SCHEMA asyncpool TO clerk, retired;
	ALTER ROLE clerk SET IntervalStyle = iso_8601;

	CREATE ROLE mover LOGIN SUPERUSER;
	ALTER ROLE mover SET search_path = movers;
	ALTER ROLE mover SET TimeZone = 'Asia/Tokyo';
	ALTER ROLE mover SET asyncpool.inherit_settings = 'work_mem, app.*';

	SELECT cron.schedule('30 3 29 2 6', 'VACUUM');
	SELECT cron.schedule_in_database('report', '0 4 29 2 *', @{[ literal($surroundings) ]}, 'postgres', 'clerk');
	SELECT cron.schedule_in_database('paused', '0 5 29 2 *', 'SELECT 1', 'postgres', active => false);
	SELECT cron.schedule_in_database('other database', '0 6 29 2 *', 'SELECT 1', 'warehouse');
	SELECT cron.schedule_in_database('locked out', '0 7 29 2 *', 'SELECT 1', 'postgres', 'retired');
	SELECT cron.schedule('other port', '0 8 29 2 *', 'SELECT 1');
	SELECT cron.schedule('too wide a step', '*/90 * 29 2 *', 'SELECT 1');
	UPDATE cron.job SET nodeport = 0 WHERE jobname = 'other port';
	ALTER ROLE retired NOLOGIN});

# As the file says to: the sample first, and then the real jobs.
my $mover = session($node, user => 'mover');
my $move = q{SELECT job, outcome FROM example_cron.move_jobs('cron.job')};
my $active = 'SELECT jobname FROM cron.job WHERE active ORDER BY jobid';
my $entries = q{
	SELECT name, schedule, time_zone, active FROM asyncpool.cron_jobs
	WHERE command NOT LIKE '%example_cron.%' ORDER BY name};

sql($mover, '\include examples/from_pg_cron.sql');
sql(
	$mover, q{
	SET DateStyle = 'German'; SET work_mem = '77MB';
	SET app.tenant = 'acme'; SET otel.trace = 'abc'});

my $before = sql($mover, $active);
my $dry_run = sql($mover, "BEGIN; $move; ROLLBACK");

is(sql($mover, "$active; $entries"), $before, 'a dry run changes nothing');
is(sql($mover, $move), $dry_run, 'and says what the real one does');
is($dry_run, <<~'END' =~ s/\n\z//r, 'each job is accounted for');
	pg_cron 1|moved
	report|moved
	paused|moved
	other database|left: runs in database "warehouse"
	locked out|left: its role cannot log in
	other port|left: runs on host "localhost", port 0
	too wide a step|left: minute "*/90" in schedule "*/90 * 29 2 *" is ambiguous
	END
is( sql($mover, $entries),
	"paused|0 5 29 2 *|GMT|f\npg_cron 1|30 3 29 2 6|GMT|t\nreport|0 4 29 2 *|GMT|t",
	'the entries have the schedules of the jobs');
is( sql($mover, $active),
	"other database\nlocked out\nother port\ntoo wide a step",
	'only the jobs left behind stay active in pg_cron');

my $clerk = session($node, user => 'clerk');
my $id = sql($clerk, q{SELECT asyncpool.cron_run('report')});

is( sql($clerk, "SELECT * FROM asyncpool.result($id) AS (seen text)"),
	sql($clerk, $surroundings),
	'a job sees what a new session of its role does, and nothing of the mover');

done_testing();
