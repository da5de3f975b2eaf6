# asyncpool's processes and waits do not stand in the way of commands on whole
# databases.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main');
my $admin = session($node);

create_ledger($admin);

# DROP DATABASE waits until every process of the server has taken a barrier.
sub drops_another_database
{
	my ($situation) = @_;

	is(sqlstate($admin, 'CREATE DATABASE other; DROP DATABASE other'),
		'00000', "another database can be dropped while $situation");
	return;
}

sql($admin, 'SELECT asyncpool.wait(' . schedule_mark($admin, 'warm') . ')');
drops_another_database('the pool is idle');

my $gate = gate($node);
sql($admin,
	q{SELECT asyncpool.create_pool('small', max_workers => 1, queue_capacity => 2)}
);
my $busy = sql($admin,
	    'SELECT asyncpool.schedule('
	  . mark('busy', $gate->command)
	  . q{, pool => 'small')});
$gate->await;
drops_another_database('the pool is busy');

schedule_mark($admin, 'queued', q{pool => 'small'});
my $outer = sql($admin,
	"SELECT asyncpool.spawn('SELECT asyncpool.wait($busy)')");
poll_sql($admin,
	"SELECT state FROM asyncpool.stat_workers WHERE job_id = $outer",
	'waiting');

my @waiters = map { session($node)->start($_) } (
	'SELECT asyncpool.schedule(' . mark('late') . q{, pool => 'small')},
	q{SELECT asyncpool.spawn('SELECT 1', pool => 'small')},
	"SELECT asyncpool.wait($busy)",
	"SELECT asyncpool.wait_any($busy)",
	"SELECT asyncpool.result_json($outer)",
	"CALL asyncpool.watch($busy)",
	q{SELECT asyncpool.drain('small')});
await_blocked($admin, $_->pid) for @waiters;
drops_another_database('the pool is full and sessions wait in every way');

$gate->release;
is($_->finish->{sqlstate}, '00000', 'a waiter is none the worse') for @waiters;
sql($admin, q{SELECT asyncpool.drain('small')});
is(marks($admin), 'busy late queued warm', 'nor are the jobs');

# A new database in which workers stay, idle, and nobody else is connected.
sub create_with_idle_workers
{
	my ($name) = @_;

	sql($admin, "CREATE DATABASE $name");
	sql(
		$node, q{
		CREATE EXTENSION asyncpool;
		SELECT asyncpool.alter_pool('default', idle_timeout => '1h');
		SELECT asyncpool.schedule('SELECT 1', run_at => now() + '1 day');
		SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'))},
		dbname => $name);
	poll_sql(
		$admin, qq{
		SELECT count(*) > 0 FROM asyncpool.stat_workers
		WHERE datname = '$name' AND state = 'idle'});
	return;
}

sub runs_jobs
{
	my ($name, $when) = @_;

	is( sql($node,
			q{SELECT asyncpool.schedule('SELECT current_database() AS name') AS id \gset
			  SELECT asyncpool.result_json(:id) -> 0 ->> 'name'},
			dbname => $name),
		$name,
		"jobs run $when");
	return;
}

create_with_idle_workers('first');
is(sqlstate($admin, 'ALTER DATABASE first RENAME TO second'),
	'00000', 'a database with idle workers can be renamed');
runs_jobs('second', 'under the new name');

is(sqlstate($admin, 'CREATE DATABASE third TEMPLATE second'),
	'00000', 'and copied');
runs_jobs('second', 'in the template afterward');

is(sqlstate($admin, 'DROP DATABASE second'), '00000', 'and dropped');

create_with_idle_workers('forced');
sql($node, q{SELECT asyncpool.schedule('SELECT pg_sleep(3600)', max_attempts => 9)},
	dbname => 'forced');
poll_sql(
	$admin, q{
	SELECT count(*) = 1 FROM pg_stat_activity
	WHERE datname = 'forced' AND wait_event = 'PgSleep'});
is(sqlstate($admin, 'DROP DATABASE forced WITH (FORCE)'),
	'00000', 'a database with a running job can be dropped by force');

becomes($admin, workers_agree(), 'agree', 'no worker is left on the books');
runs_jobs('postgres', 'in the remaining database');
is(crashes($node), 0, 'the server never crashed');

done_testing();
