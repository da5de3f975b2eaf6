# Only a job that crashes the server while it runs alone is condemned.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my ($node) = job_node(
	'main',
	preload => 1,
	conf => 'max_worker_processes = 16');

# Jobs that call linger() run until this file exists.
my $signal = $node->basedir . '/go';
sql(
	$node, qq{
	SELECT alter_pool('default', min_workers => 4, max_workers => 4);
	CREATE FUNCTION linger() RETURNS bool LANGUAGE plpgsql PARALLEL SAFE AS \$\$
	BEGIN
		WHILE pg_stat_file('$signal', true) IS NULL LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
		RETURN true;
	END \$\$;
	CREATE TABLE one WITH (parallel_workers = 2) AS SELECT 1 AS n});

sub release_lingerers
{
	return PostgreSQL::Test::Utils::append_to_file($signal, '');
}

sub await_lingerers
{
	my ($count) = @_;

	return poll_sql(
		$node, q{
		SELECT count(*) FROM pg_stat_activity
		WHERE backend_type = 'asyncpool worker' AND state = 'active'
			AND query LIKE '%linger%'}, $count);
}

# As the end of a container does.  They are stopped first, so that none reacts.
sub kill_everything
{
	my @pids = split /\n/, sql(
		$node, q{
		SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int
		UNION ALL
		SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()});

	kill 'STOP', @pids;
	kill 'KILL', @pids[ 1 .. $#pids ];
	return kill_postmaster($node);
}

for my $count (1, 3)
{
	my @jobs = map { schedule($node, 'SELECT linger()') } 1 .. $count;

	for (1 .. 3)
	{
		await_lingerers($count);
		kill_everything();
	}
	release_lingerers();
	is(outcome($node, $_), 'ok', "one of $count outlasts three kills of everything")
	  for @jobs;
	unlink $signal;
}

# These come first in the queue, and would be beside the culprit every time.
my $plain = schedule($node, 'SELECT linger()');
my $parallel = schedule(
	$node, 'SELECT linger() FROM one WHERE linger()',
	q{settings => '{"parallel_setup_cost": "0", "parallel_tuple_cost": "0",
		"cpu_tuple_cost": "1000", "parallel_leader_participation": "off"}'});
await_lingerers(2);
poll_sql($node,
	q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'}, '1');

my $position = log_position($node);
my $fuse = gate($node);
my $culprit = schedule($node,
	$fuse->command . q{; COPY (SELECT) TO PROGRAM 'kill -KILL $PPID'});

$fuse->await;
undef $fuse;
is( poll_until('the verdict', sub { eval { outcome($node, $culprit) } // '' }),
	'failed AP002',
	'a job that does crash the server is stopped');
is(crashes($node, $position), 3, 'at the third time');
release_lingerers();
is(outcome($node, $plain), 'ok', 'a long job beside it goes on');
is(outcome($node, $parallel), 'ok', 'and so does a parallel query');
unlink $signal;

# Being killed once makes a job a suspect, which others then wait for.
my $victim = schedule($node, 'SELECT linger()');
await_lingerers(1);
crash_worker($node,
	sql($node, "SELECT pid FROM stat_workers WHERE job_id = $victim"));
await_lingerers(1);

my $waiter = schedule($node, 'SELECT 1');
is(sql($node, "SELECT wait($waiter, '0.3s'), status($waiter)"),
	'f|ready', 'no job starts beside a suspect');
release_lingerers();
is(outcome($node, $victim), 'ok', 'the suspect is cleared by ending');
is(outcome($node, $waiter), 'ok', 'and the queue moves on');

done_testing();
