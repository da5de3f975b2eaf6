# Something else holds all of the server's background worker slots: for three
# seconds, or for a minute if PG_TEST_EXTRA lists "long".

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $seconds = ($ENV{PG_TEST_EXTRA} // '') =~ /\blong\b/ ? 60 : 3;
my $node = new_node('main', conf => 'max_parallel_workers_per_gather = 8');
my $admin = session($node);

create_ledger($admin);
sql(
	$admin, q{
	CREATE TABLE wide WITH (parallel_workers = 8) AS SELECT generate_series(1, 10000);
	CREATE FUNCTION hang() RETURNS boolean PARALLEL SAFE LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_sleep(3600); RETURN true; END'});

# A parallel query takes every slot that is free.  Returns what gives them back.
sub take_slots
{
	my $hog = session($node)->start(
		q{SET parallel_setup_cost = 0;
		  SET parallel_tuple_cost = 0;
		  SELECT count(*) FROM wide WHERE hang()});

	poll_sql($admin,
		'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $hog->pid,
		'PgSleep');
	return sub {
		sql($admin, 'SELECT pg_cancel_backend(' . $hog->pid . ')');
		$hog->finish;
	};
}

# Start the launcher, and nothing else.
sql($admin, 'SELECT asyncpool.wait(' . schedule_mark($admin, 'warm') . ')');
sql($admin, 'SELECT pg_terminate_backend(pid, 180000) FROM asyncpool.stat_workers');
poll_sql(
	$admin, q{
	SELECT array_agg(backend_type) = '{asyncpool launcher}' FROM pg_stat_activity
	WHERE backend_type LIKE 'asyncpool%'});

my $give_back = take_slots();
my $position = log_position($node);
my $jobs = q{
	SELECT status, wait_reason, attempts, count(*) FROM asyncpool.jobs
	WHERE task = 'starved' GROUP BY 1, 2, 3};

schedule_marks($admin, 'starved', 10);
sql($admin, q{SELECT asyncpool.spawn('SELECT 1', task => 'starved')});
becomes($admin, $jobs, 'ready|no_worker_slot|0|11',
	'jobs wait for a slot, and say so');
is(sql($admin, "SELECT asyncpool.wait(asyncpool.task('starved'), '$seconds s')"),
	'f', 'for as long as there is none');
is(sql($admin, $jobs), 'ready|no_worker_slot|0|11', 'they spend no attempt');
cmp_ok(sql($admin, 'SELECT worker_start_failures FROM asyncpool.stat_server'),
	'>', 0, 'stat_server counts the failures');

my @entries = log_entries($node, $position);
like(join("\n", @entries), qr/worker/, 'the log tells of the shortage');
cmp_ok(scalar @entries, '<=', 5, 'in a few lines');

$give_back->();
eventually(sub { tally($admin, 'starved') },
	'eq', '10|10', 'the jobs run by themselves once slots are free');

# Not even the launcher finds a slot.
$node->restart;
$admin = session($node);
$give_back = take_slots();
schedule_marks($admin, 'early', 10);
is(scalar(() = pids_of($admin, 'launcher')),
	0, 'jobs can be scheduled without a launcher');

my $waiter =
  session($node)->start(q{SELECT asyncpool.wait(asyncpool.task('early'))});
await_blocked($admin, $waiter->pid);
$give_back->();
is($waiter->output, 't', 'a wait that began then ends once slots are free');
is(tally($admin, 'early'), '10|10', 'and each job has run once');
is(crashes($node), 0, 'the server never crashed');

done_testing();
