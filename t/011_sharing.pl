# A stock server shares its few worker slots among databases, roles and pools.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main');
my @databases = map { "db$_" } 1 .. 20;

is(sql($s, 'SELECT max_workers, preloaded FROM stat_server'),
	'4|f', 'a stock server gives four workers');

# Each backlog outlasts the test, so none can wait for another to end.
my $backlog = q{
	SELECT count(asyncpool.schedule('SELECT pg_sleep(0.2)', task => 'backlog'))
	FROM generate_series(1, 5000)};
my $progress = 'SELECT jobs_succeeded FROM asyncpool.stat_pools';
my $cancel = "SELECT asyncpool.cancel(asyncpool.task('backlog'))";
my %sessions;

for my $name (@databases)
{
	sql($s, "CREATE DATABASE $name STRATEGY file_copy");
	$sessions{$name} = session($node, dbname => $name);
	sql($sessions{$name},
		"CREATE EXTENSION asyncpool; SELECT stop(); $backlog");
}
sql($_, 'SELECT start()') for values %sessions;
becomes_cmp($sessions{$_}, $progress, '>', 0, "$_ makes progress")
  for @databases;
cmp_ok(sql($s, 'SELECT count(*) FROM stat_workers'), '<=', 4, 'within the limit');
is(outcome($s, schedule($s, 'SELECT 1')), 'ok', 'so does a quiet database');
sql($_, $cancel) for values %sessions;
%sessions = ();

# Ten roles in a pool of one worker.
sql($s, "SELECT create_pool('one', max_workers => 1), stop('one')");
for my $role (map { "role$_" } 1 .. 10)
{
	sql(
		$s, qq{
		CREATE ROLE $role LOGIN;
		GRANT USAGE ON SCHEMA asyncpool TO $role;
		GRANT ALL ON sink, sink_seq_seq TO $role;
		SET ROLE $role;
		SELECT count(schedule('SELECT pg_sleep(0.1), put(current_user)', pool => 'one'))
		FROM generate_series(1, 2000);
		RESET ROLE});
}
sql($s, "SELECT start('one')");
becomes($s, 'SELECT count(DISTINCT v) FROM sink', 10,
	'roles of equal priority take turns');
sql($s, "SELECT stop('one')");

# Long jobs take every slot.
my $gate = gate($node);
sql($s, "SELECT create_pool('hog', 4, 4)");
spawn($s, $gate->command, "pool => 'hog'") for 1 .. 4;
$gate->waiting_becomes(4, 'idle workers give up their slots to another pool');
my $id = schedule($s, 'SELECT 1');
becomes($s, "SELECT wait_reason FROM jobs WHERE id = $id",
	'no_worker_slot', 'a job says that it has no slot');

sql($s, 'ALTER SYSTEM SET asyncpool.max_workers = 5; SELECT pg_reload_conf()');
is(outcome($s, $id), 'ok', 'and runs when the limit is raised');
is(sql($s, 'SELECT max_workers FROM stat_server'), 5, 'without a restart');

sql($s, 'ALTER SYSTEM SET asyncpool.max_workers = 1; SELECT pg_reload_conf()');
poll_sql($s, 'SELECT max_workers FROM stat_server', 1);
$gate->release;
sql($s, "SELECT drain('hog')");
is(sql($s, "SELECT jobs_succeeded FROM stat_pools WHERE pool = 'hog'"),
	4, 'lowering it interrupts no job');
becomes_cmp($s, 'SELECT workers FROM stat_server', '<=', 1,
	'and the extra workers leave');

done_testing();
