# pg_terminate_backend() on each kind of process in turn, under load.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $rounds = 50;
my $batch = 20;
my $node = new_node('main');
my $admin = session($node);

create_ledger($admin);
sql(
	$admin, q{
	SELECT asyncpool.alter_pool('default', min_workers => 4, max_workers => 4);
	CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_sleep(0.002); RETURN NULL; END';
	CREATE TRIGGER dawdle AFTER INSERT ON ledger EXECUTE FUNCTION dawdle()});

sub terminate
{
	my ($pid) = @_;
	my $found = sql($admin, "SELECT pg_terminate_backend($pid)") eq 't';

	poll_sql($admin, "SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = $pid");
	return $found;
}

# The maintenance process comes on demand, which this entry keeps up.  A lock
# catches it in the middle of firing.
my $holder = session($node);
sql(
	$holder, q{
	SELECT asyncpool.cron('tick', '1 second', 'SELECT 1');
	BEGIN;
	LOCK asyncpool.cron_entry IN EXCLUSIVE MODE});
terminate(
	poll_until(
		'a firing',
		sub {
			sql(
				$admin, q{
				SELECT pid FROM pg_stat_activity
				WHERE backend_type = 'asyncpool maintenance' AND wait_event_type = 'Lock'});
		}));
sql($holder, 'ROLLBACK');
becomes($admin, 'SELECT last_status FROM asyncpool.cron_jobs', 'ok',
	'a cron entry fires although its first firing was cut off');

my @kinds = qw(worker launcher worker maintenance worker);
my %terminated;

for my $round (1 .. $rounds)
{
	my $kind = $kinds[ $round % @kinds ];

	schedule_marks($admin, "r$round", $batch);
	my $pid = poll_until("a $kind process",
		sub { (pids_of($admin, $kind))[0] });

	$terminated{$kind}++ if terminate($pid);
}
note join ', ', map { "$terminated{$_} of kind $_" } sort keys %terminated;

sql($admin, q{SELECT asyncpool.uncron('tick')});
sql($admin, 'SELECT asyncpool.drain()');

my ($ok, $cut_off, $marks, $matching) = split /\|/, sql(
	$admin, q{
	SELECT count(*) FILTER (WHERE status = 'ok'),
		count(*) FILTER (WHERE status = 'failed' AND error_code = 'AP002'),
		(SELECT count(*) FROM ledger),
		count(*) FILTER (WHERE status = 'ok' AND args ->> 0 IN (SELECT tag FROM ledger))
	FROM asyncpool.jobs WHERE task <> 'tick'});
is($ok + $cut_off, $rounds * $batch, 'every job ends ok or with AP002');
cmp_ok($cut_off, '<=', $terminated{worker},
	'at most one is cut off for each worker');
is("$marks $matching", "$ok $ok", 'exactly the ok ones had an effect');

becomes($admin, workers_agree(), 'agree', 'the views count the workers that exist');
becomes(
	$admin, q{
	SELECT queue_depth, running, busy_workers,
		workers_started - workers_stopped - workers,
		jobs_submitted - jobs_succeeded - jobs_failed
	FROM asyncpool.stat_pools},
	'0|0|0|0|0', 'the counters add up');
becomes(
	$admin, q{
	SELECT pid = launcher_pid FROM pg_stat_activity, asyncpool.stat_server
	WHERE backend_type = 'asyncpool launcher'},
	't', 'there is one launcher');

my $gate = gate($node);
my ($once) = split /\n/, sql(
	$admin, qq{
	TRUNCATE ledger;
	SELECT asyncpool.schedule(@{[ mark('once', $gate->command) ]});
	SELECT asyncpool.schedule(@{[ mark('twice', $gate->command) ]},
		max_attempts => 2, retry_delay => '1ms');
	SELECT asyncpool.spawn('@{[ $gate->command ]}') FROM generate_series(1, 2)});
$gate->waiting_becomes(4, 'no slot was lost: four jobs run at a time');

sql(
	$admin, qq{
	SELECT pg_terminate_backend(pid, 180000) FROM asyncpool.stat_workers
	WHERE job_id IS NOT NULL});
$gate->release;
sql($admin, 'SELECT asyncpool.drain()');
is( sql(
		$admin, qq{
		SELECT status, attempts, error_code FROM asyncpool.jobs
		WHERE id >= $once ORDER BY id}),
	"failed|1|AP002\nok|2|\nfailed|1|AP002\nfailed|1|AP002",
	'a termination costs one attempt, of scheduled and spawned jobs alike');
is(marks($admin), 'twice', 'and undoes it');
is(crashes($node), 0, 'the server never crashed');

done_testing();
