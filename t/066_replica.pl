# On a standby, spawn() fans out reads and scheduled jobs can be looked at.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $primary = new_node('primary', init => { allows_streaming => 1 });

create_ledger($primary);
sql(
	$primary, q{
	CREATE TABLE numbers AS SELECT generate_series(1, 1000) AS n;
	SELECT asyncpool.create_pool('readers', min_workers => 3, max_workers => 3)});
my $finished = sql($primary, q{SELECT asyncpool.schedule('SELECT 42 AS answer')});
my $pending = schedule_mark($primary, 'pending', q{run_at => now() + '1 day'});
sql($primary, "SELECT asyncpool.wait($finished)");

my $standby = new_standby($primary, 'standby');
my $reader = session($standby);

sub catch_up
{
	sql($primary, 'SELECT pg_switch_wal()');
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	return;
}

my $gate = gate($standby);
sql(
	$reader, qq{
	SELECT asyncpool.spawn(
		'SELECT sum(n) FROM numbers, @{[ $gate->call ]} WHERE n % 3 = \$1', part,
		task => 'parts', pool => 'readers')
	FROM generate_series(0, 2) part});
$gate->waiting_becomes(3, 'spawned jobs run side by side, in a pool of the primary');
$gate->release;
is( sql(
		$reader, q{
		SELECT sum(part) FROM unnest(asyncpool.task('parts')) id,
			asyncpool.result(id) AS t(part bigint)}),
	500500,
	'and their results add up');

is( sqlstate($reader,
		'SELECT asyncpool.wait(asyncpool.spawn(' . mark('write') . '))'),
	'25006',
	'a spawned job cannot write');

is(sqlstate($reader, "SELECT asyncpool.$_"), '25006', "refused: $_")
  for (
	q{schedule('SELECT 1')},
	q{try_schedule('SELECT 1')},
	q{schedule_graph('[{"command": "SELECT 1"}]')},
	q{spawn('SELECT 1', notify => 'done')},
	q{cron('tick', '@daily', 'SELECT 1')},
	q{create_pool('new')},
	q{stop()},
	q{adopt()},
	"cancel($pending)",
	"remove($finished)");

is(sql($reader, "SELECT asyncpool.result_json($finished)"),
	'[{"answer": 42}]', 'the result of a scheduled job can be read');
is(sql($reader, "SELECT status FROM asyncpool.jobs WHERE id = $pending"),
	'delayed', 'a pending one is visible');
is(sqlstate($reader, "SELECT asyncpool.wait($pending)"),
	'55000', 'but cannot be waited for');

sql($primary,
	"SELECT asyncpool.cancel($pending); SELECT asyncpool.create_pool('later')");
catch_up();
is(sql($reader, "SELECT asyncpool.status($pending)"),
	'canceled', 'its status follows the primary');
is( sql($reader, q{SELECT asyncpool.wait(asyncpool.spawn('SELECT 1', pool => 'later'))}),
	't',
	'and so do the pools');

# Idle workers must not hold up the replay of DROP DATABASE.
sql($primary, 'CREATE DATABASE doomed');
sql($primary, 'CREATE EXTENSION asyncpool', dbname => 'doomed');
catch_up();
sql($standby, q{SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'))},
	dbname => 'doomed');
sql($primary, 'DROP DATABASE doomed');
catch_up();
becomes($reader, workers_agree(), 'agree', 'replay drops a database that has workers');

is(marks($reader), '', 'no scheduled job ran on the standby');
is(crashes($standby), 0, 'which never crashed');

done_testing();
