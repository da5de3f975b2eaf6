# Cron entries under concurrent changes and firings, and in large numbers.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', preload => 1, conf => 'max_locks_per_transaction = 10');
my $other = session($node);
my $define = q{SELECT cron('entry', '0 0 29 2 *', 'SELECT 1', pool => 'p')};
my $drop = q{SELECT drop_pool('p')};

# Run one statement in an open transaction, have another wait for it, and then
# end the first.  Gives the second's SQLSTATE.
sub race
{
	my ($holder, $waiter, $ending) = @_;

	sql($s, "BEGIN; $holder");
	$other->start($waiter);
	await_blocked($node, $other->pid);
	sql($s, $ending);
	return $other->finish->{sqlstate};
}

sql($s, "SELECT create_pool('p'); BEGIN; $define");
is(sqlstate($other, $drop), '55000', 'an uncommitted entry keeps its pool from being dropped');
sql($s, 'COMMIT');
like($other->attempt($drop)->{stderr},
	qr/55000: cannot drop pool "p".*DETAIL: +Entry "entry"/s, 'so does a committed one, which is named');
sql($s, q{SELECT cron('entry', '@daily', 'SELECT 1', pool => 'p', active => false)});
is(sqlstate($other, $drop), '55000', 'and an inactive one');
sql($s, q{BEGIN; SELECT uncron('entry')});
is(sqlstate($other, $drop), '55000', 'and one whose deletion may yet be undone');
sql($s, 'COMMIT');

is(race($drop, $define, 'ROLLBACK'), '00000', 'a definition waits for a drop, and outlives its rollback');
is(race("SELECT uncron('entry'); $drop", $define, 'COMMIT'), '42704', 'but not its commit');
sql($s, "SELECT create_pool('p')");
is(race($drop, $define, 'COMMIT'), '42704', 'nor does that of a new entry');
is(sql($s, 'SELECT count(*) FROM cron_jobs'), 0, 'no entry is left without its pool');

sql(
	$s, qq{
	SELECT create_pool('p'); CREATE ROLE gone LOGIN; GRANT USAGE ON SCHEMA asyncpool TO gone;
	SET ROLE gone; $define; RESET ROLE; DROP OWNED BY gone; DROP ROLE gone});
is(sqlstate($s, "BEGIN; $drop; ROLLBACK"), '00000', 'an entry whose owner was dropped does not count');

my $count = q{SELECT count(*) FROM cron_jobs WHERE owner = current_user};
my $delete = q{SELECT uncron('entry')};

is(race($define, $define, 'COMMIT') . ' ' . sql($s, $count), '00000 1', 'two definitions of one name make one entry');
is(race($define, $delete, 'ROLLBACK') . ' ' . sql($s, $count), '00000 0', 'a deletion waits for a change');
sql($s, $define);
is(race($delete, q{SELECT cron_run('entry')}, 'COMMIT'), '42704', 'a firing waits for a deletion');

# This listing stands still at its first entry, to look up that one's last job,
# while the second entry is replaced.
my $id = sql($s, q{SELECT cron_run('a') FROM cron('a', '0 0 29 2 *', 'SELECT 1')});
sql($s, "SELECT wait($id); $define");
sql($s, 'BEGIN; LOCK TABLE job_state');
$other->start($count);
await_blocked($node, $other->pid);
sql($s, "$define; COMMIT");
is($other->output, 2, 'a listing misses no entry that is replaced meanwhile');
sql($s, "SELECT uncron('a'); $delete");

# The maintainer passes over an entry that is being changed.
sql($s, q{SELECT cron('busy', '10 ms', 'SELECT 1'), cron('free', '10 ms', 'SELECT 1')});
sql($other, q{BEGIN; SELECT cron('busy', '10 ms', 'SELECT put(''changed'')')});
my $runs = sql($s, q{SELECT max(run) FROM tasks WHERE task = 'free'}) || 0;
poll_sql($s, "SELECT max(run) > $runs + 2 FROM tasks WHERE task = 'free'");
sql($other, 'COMMIT');
poll_sql($s, 'SELECT count(*) > 0 FROM sink');
is(sql($s, $count), 2, 'others fire while an entry is being changed, and it does afterwards');

# A listing misses no entry that fires while it is being made.
sql(
	$s, q{
	SELECT uncron('busy'), uncron('free');
	SELECT cron('e' || n, '50 ms', 'SELECT 1') FROM generate_series(1, 200) n;
	CREATE FUNCTION listed() RETURNS bigint LANGUAGE plpgsql
		AS 'BEGIN RETURN count(*) FROM cron_jobs WHERE owner = current_user; END'});
is(sql($s, 'SELECT DISTINCT listed() FROM generate_series(1, 500)'),
	200, 'every listing has all the entries');
sql($s, 'SELECT uncron(name) FROM cron_jobs WHERE owner = current_user');

# Each of these is one transaction, with far more entries than there are locks.
sql($s, 'CREATE DATABASE original');
is( sqlstate(
		$node, q{
		CREATE EXTENSION asyncpool;
		SELECT count(cron('e' || n, '0 0 29 2 *', 'SELECT 1')) FROM generate_series(1, 15000) n},
		dbname => 'original'),
	'00000',
	'15,000 entries can be defined at once');
sql($s, 'CREATE DATABASE copy TEMPLATE original');
is(sql($node, 'SELECT adopt()', dbname => 'copy'), 15000, 'adopted');
is(sql($node, 'SELECT count(uncron(name)) FROM cron_jobs', dbname => 'copy'), 15000, 'and deleted');

done_testing();
