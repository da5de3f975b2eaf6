# The update takes rows that name what is gone, waits for an open transaction,
# and reaches the sessions of a standby.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(:all);
use AsyncpoolTest::Server qw(new_standby);
use Test::More;

my $old = release_node('main', preload => 1, init => { allows_streaming => 1 });

sql(
	$old, q{
	CREATE ROLE leaver LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO leaver;
	CREATE TYPE dropped AS ENUM ('calm');
	SELECT asyncpool.cron('dropped type', '100 years', 'SELECT $1', 'calm'::dropped);
	SELECT asyncpool.cron('quoted', '100 years', $$SELECT $1 AS "a,(b)", '\"' AS c$$, ARRAY['NULL', NULL, '",\']);
	SET ROLE leaver;
	SELECT asyncpool.cron('dropped owner', '100 years', 'SELECT 1');
	RESET ROLE;
	DROP TYPE dropped;
	DROP OWNED BY leaver;
	DROP ROLE leaver});

my $node = restart_upgraded($old);
my $standby = new_standby($node, 'standby');
my $reader = session($standby);
my $history = q{SELECT asyncpool.result_json(id) FROM asyncpool.jobs WHERE name = 'ok'};
my $expected = sql($node, $history);
is(sql($reader, $history), $expected, 'a standby reads results at 1.0');

my $open = session($node);
my $id = sql($open, q{BEGIN; SELECT asyncpool.schedule('SELECT $1 AS mood', 'calm'::mood)});
is(sqlstate($node, q{SET lock_timeout = '50ms'; ALTER EXTENSION asyncpool UPDATE}),
	'55P03', 'the update honors lock_timeout');

# These settings change how values are written as text, and read.
my $updater = session($node)->start(
	q{SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET array_nulls = off;
	  SET standard_conforming_strings = off; SET search_path = ''; SET TimeZone = 'Asia/Kolkata';
	  ALTER EXTENSION asyncpool UPDATE});
poll_sql($node,
	"SELECT query ~ 'ALTER EXTENSION' FROM pg_stat_activity WHERE pid = " . $updater->pid);
await_tick($node);
is($updater->is_done ? 'done' : 'waiting',
	'waiting', 'it waits for an open transaction, and lets others work meanwhile');
sql($open, 'COMMIT');
is($updater->finish->{stderr}, '', 'and then succeeds');
is(sql($open, "SELECT asyncpool.result_json($id)"), '[{"mood": "calm"}]', "that transaction's job runs");

$node->wait_for_catchup($standby);
is(sql($reader, $history), $expected, "the standby's session reads them at 1.1");

is( sql(
		$node, q{
		SELECT asyncpool.cron_run('quoted') AS quoted, asyncpool.cron_run('dropped type') AS dropped \gset
		SELECT asyncpool.wait(ARRAY[:quoted, :dropped], raise_error => false) \gset
		SELECT asyncpool.result_json(:quoted);
		SELECT error_code FROM asyncpool.jobs WHERE id = :dropped;
		SELECT owner IS NULL FROM asyncpool.cron_jobs WHERE name = 'dropped owner'}) . "\n",
	<<~'END', 'cron entries come through as they were');
	[{"c": "\\\"", "a,(b)": ["NULL", null, "\",\\"]}]
	42704
	t
	END

done_testing();
