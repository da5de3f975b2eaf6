# A process cannot map the shared memory that others have added since it last
# looked.  It ends, the outcome of its transaction stands, and the server stays.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use AsyncpoolTest::Server qw(:all);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

my ($node, $admin) = job_node('main', preload => 1);

sql($admin, q{SELECT create_pool('ballast'); SELECT stop('ballast')});

# Caps the address space of one of the server's processes, and makes jobs until
# shared memory has a segment that the process has not mapped.  The smallest has
# 1 MB.
sub strand
{
	my ($pid) = @_;
	my ($kilobytes) = slurp_file("/proc/$pid/status") =~ /^VmSize:\s*(\d+)/m;
	my $memory = 'SELECT memory_bytes FROM stat_server';
	my $wanted = sql($admin, $memory) + 2_500_000;

	system_or_bail('prlimit', "--pid=$pid", '--as=' . ($kilobytes + 896) * 1024);
	sql(
		$admin, q{
		SELECT count(schedule('SELECT 1', pool => 'ballast'))
		FROM generate_series(1, 5000)}) while sql($admin, $memory) < $wanted;
	return;
}

sub await_exit
{
	my ($pid) = @_;

	return poll_sql($admin,
		"SELECT count(*) FROM pg_stat_activity WHERE pid = $pid", '0');
}

# Segments grow as memory does, so each case starts with none.
sub start_afresh
{
	sql($admin, 'DROP EXTENSION asyncpool; CREATE EXTENSION asyncpool');
	$node->restart;
	$admin = session($node);
	sql($admin, q{SELECT create_pool('ballast'); SELECT stop('ballast')});
	return;
}

my $depth = q{SELECT queue_depth FROM stat_pools WHERE pool = 'default'};

for my $case (
	[ 'a commit', 'COMMIT', 3001 ],
	[ 'a rollback', 'ROLLBACK', 0 ],
	[ 'a rollback to a savepoint', 'ROLLBACK TO start', 0 ],
	[ 'another call', q{SELECT schedule('SELECT 1')}, 0 ],
	[ 'an exit', 'SELECT pg_terminate_backend(pg_backend_pid())', 0 ])
{
	my ($name, $statement, $runs) = @$case;
	my $session = session($node);
	my $pid = sql($session, 'SELECT pg_backend_pid()');

	# The log is too long to be handed over in one piece.
	sql(
		$session, q{
		BEGIN;
		SAVEPOINT start;
		SELECT create_pool('new');
		SELECT schedule($$SELECT put('x')$$, depends_on => array_agg(id))
		FROM (SELECT schedule($$SELECT put('x')$$) AS id
			FROM generate_series(1, 3000)) parents});
	strand($pid);
	note "$name: $@" unless eval { $session->attempt($statement) };
	await_exit($pid);

	poll_sql($admin, $depth, '0');
	is(sql($admin, 'SELECT count(*) FROM sink'),
		$runs, "$name: the jobs that were committed run");
	is(sql($admin, q{SELECT count(*) FROM stat_pools WHERE pool = 'new'}),
		$runs ? 1 : 0, "$name: and the pool exists if it was");
	sql($admin, 'TRUNCATE sink');
	start_afresh();
}

# The cap leaves a worker no room to fill its caches, so it must have done that.
my $gate = gate($node);

sql($admin, q{SELECT alter_pool('default', min_workers => 1, max_workers => 1)});
outcome($admin, schedule($admin, q{SELECT put('warm')}));

my $job = schedule($admin, 'SELECT put($$once$$), ' . $gate->call);
my $child = schedule($admin, q{SELECT put('child')}, "depends_on => ARRAY[$job]");

$gate->await;
strand(sql($admin, "SELECT pid FROM stat_workers WHERE job_id = $job"));
$gate->release;
sql($admin, "SELECT wait($child, raise_error => false)");
is(traces($admin), 'warm once child', 'the job of a stranded worker runs once');
poll_sql($admin, workers_agree(), 'agree');

start_afresh();
my $launcher = poll_until('a launcher',
	sub { sql($admin, 'SELECT launcher_pid FROM stat_server') });
strand($launcher);
await_exit($launcher);
is(outcome($admin, schedule($admin, 'SELECT 1')),
	'ok', 'a stranded launcher is replaced');

is(crashes($node), 0, 'the server never crashed');

done_testing();
