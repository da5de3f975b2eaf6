# What a job or a waiter relies on goes away: its process, a dependency, a
# type, the extension.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('underfoot');
my $gate = gate($node);
my $call = $gate->call;

# A process that has had a temporary table commits a clean-up as it exits.
my $use_temp = q{SELECT asyncpool.wait(asyncpool.spawn('CREATE TEMP TABLE t ()'))};

sql($node, qq{
	SELECT asyncpool.alter_pool('default', max_workers => 1);
	CREATE TABLE effects (n int);
	CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM $call; RETURN NULL; END';
	CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON effects
		INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION linger();
	$use_temp;
});
my $id = sql($node, q{SELECT asyncpool.schedule('INSERT INTO effects VALUES (1)')});
$gate->await;
sql($node, "SELECT pg_terminate_backend(pid) FROM asyncpool.jobs WHERE id = $id");
is(sqlstate($node, "SELECT asyncpool.wait($id)"),
	'AP002', 'a job terminated while it commits is not recorded as ok');
is(sql($node, 'SELECT count(*) FROM effects'), 0, 'and has no effect');

sql($node, $use_temp);
$id = sql($node, q{SELECT asyncpool.schedule(
	'SELECT pg_sleep(3600) WHERE pg_postmaster_start_time() = $1',
	pg_postmaster_start_time())});
poll_sql($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$node->restart;
is(sqlstate($node, "SELECT asyncpool.wait($id)"),
	'00000', 'nor does the clean-up count as a partial commit');

my ($root, $middle, $leaf) = split /\n/, sql($node, q{
	SELECT id FROM asyncpool.schedule_graph('[
		{"name": "root", "command": "SELECT 1 / 0"},
		{"name": "middle", "command": "SELECT", "depends_on": ["root"]},
		{"name": "leaf", "command": "SELECT", "depends_on": ["middle"]}]')});
sql($node, "SELECT asyncpool.wait($leaf, raise_error => false)");
sql($node, "SELECT asyncpool.remove($middle)");
poll_sql($node, "SELECT count(*) FROM asyncpool.job WHERE id = $middle", '0');
is(sql($node, "SELECT asyncpool.retry($root)"),
	1, 'a job whose dependency is gone is not retried');
sql($node, 'SELECT asyncpool.drain()');
is(sql($node, "SELECT asyncpool.status($leaf)"), 'canceled', 'and does not run');

$id = sql($node, q{
	CREATE TYPE gone AS ENUM ('soon');
	BEGIN;
	SELECT asyncpool.schedule('SELECT $1', 'soon'::gone);
	DROP TYPE gone;
	COMMIT;
});
is(sqlstate($node, "SELECT asyncpool.wait($id)"),
	'42704', "a job says so if its argument's type was dropped");

is( sql($node, q{
		CREATE SCHEMA elsewhere CREATE TABLE effects ();
		SELECT r = 'public.effects'::regclass::oid
		FROM asyncpool.result(asyncpool.spawn(
			'SELECT $1::oid', 'effects'::regclass,
			settings => '{"search_path": "elsewhere"}')) AS t(r oid);
	}),
	't',
	'a regclass argument means the same under another search_path');

my $waiter = session($node);
$id = sql($node, q{SELECT asyncpool.schedule('SELECT', run_at => now() + '1 day')});
$waiter->start("SELECT asyncpool.wait($id)");
await_blocked($node, $waiter->pid);
sql($node, 'DROP EXTENSION asyncpool');
isnt($waiter->finish->{sqlstate}, '00000', 'DROP EXTENSION ends a wait');

done_testing();
