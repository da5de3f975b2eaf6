# The server stops in every mode whatever its jobs are doing, and each job's
# effect is there once afterward.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main', init => { allows_streaming => 1 });

create_ledger($node);
sql(
	$node, q{
	SELECT asyncpool.alter_pool('default', min_workers => 4, max_workers => 4);

	CREATE FUNCTION sleep_until_restart(started timestamptz) RETURNS void
	RETURN pg_sleep(CASE started WHEN pg_postmaster_start_time() THEN 3600 ELSE 0 END);

	CREATE PROCEDURE two_steps(started timestamptz) LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO ledger VALUES ('first');
		COMMIT;
		PERFORM sleep_until_restart(started);
		INSERT INTO ledger VALUES ('second');
	END $$});

my %restart = (
	'a smart stop' => sub { $node->stop('smart'); $node->start },
	'a fast stop' => sub { $node->stop('fast'); $node->start },
	'an immediate stop' => sub { $node->stop('immediate'); $node->start },
	'a killed postmaster' => sub { kill_postmaster($node) });

for my $event (sort keys %restart)
{
	my $started = literal(sql($node, 'SELECT pg_postmaster_start_time()'));
	my $sleep = "SELECT sleep_until_restart($started)";
	my ($long, $partial, $spawned) = split /\n/, sql(
		$node, qq{
		TRUNCATE ledger;
		SELECT asyncpool.schedule(@{[ mark('long', $sleep) ]});
		SELECT asyncpool.schedule(@{[ literal("CALL two_steps($started)") ]});
		SELECT asyncpool.spawn(@{[ mark('spawned', $sleep) ]})});

	poll_sql($node,
		q{SELECT count(*) = 3 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}
	);

	# This commit also takes the first of the two steps to disk.
	my $child =
	  schedule_mark($node, 'child', "depends_on => ARRAY[$long]");

	note "$event and a start took ", seconds_for($restart{$event}), ' s';

	sql($node,
		"SELECT asyncpool.wait(ARRAY[$child, $partial], raise_error => false)");
	is(marks($node), 'child first long', "$event: each effect is there once");
	is( sql($node, "SELECT status, attempts FROM asyncpool.jobs WHERE id = $long"),
		'ok|1',
		"$event: a job of one transaction spends no attempt");
	is(sqlstate($node, "SELECT asyncpool.wait($partial)"),
		'AP002', "$event: a job that had committed a part is cut off");
	is(sqlstate($node, "SELECT asyncpool.status($spawned)"),
		'42704', "$event: a spawned job is forgotten");
}

# Workers that never run out of jobs must not outlive the postmaster either.
sql(
	$node, q{
	TRUNCATE ledger;
	CREATE PROCEDURE again(started timestamptz) LANGUAGE plpgsql AS $$
	BEGIN
		IF started = pg_postmaster_start_time() THEN
			PERFORM asyncpool.schedule('CALL again($1)', started);
		ELSE
			INSERT INTO ledger VALUES ('last');
		END IF;
	END $$;
	SELECT asyncpool.schedule('CALL again($1)', pg_postmaster_start_time())});
poll_sql($node, 'SELECT jobs_succeeded > 100 FROM asyncpool.stat_pools');
$restart{'a killed postmaster'}->();
sql($node, 'SELECT asyncpool.drain()');
is(marks($node), 'last', 'an endless chain of jobs does not hold up a new postmaster');
sql($node, 'TRUNCATE ledger');

# What wait() has reported does not run again, although jobs commit
# asynchronously and nothing else has flushed the WAL.
configure($node, 'wal_writer_delay', '10s');
my $stamp = sql(
	$node, q{
	SELECT asyncpool.schedule('SELECT clock_timestamp()') AS id \gset
	SELECT :id, asyncpool.result_json(:id)});
my ($stamped) = split /\|/, $stamp;
$restart{'an immediate stop'}->();
is(sql($node, "SELECT $stamped, asyncpool.result_json($stamped)"),
	$stamp, 'a result that was returned survives a crash');

# A synchronous standby that never comes.
sql($node, 'TRUNCATE ledger; SELECT asyncpool.stop()');
my $scheduled = schedule_mark($node, 'scheduled');
configure($node, 'synchronous_standby_names', 'absent');
poll_until(
	'commits to wait for the standby',
	sub {
		my $probe = session($node)->start('CREATE TABLE probe (); DROP TABLE probe');

		return poll_until(
			'the probe to end or to wait',
			sub {
				return 'ended' if $probe->is_done;
				return sql($node,
					q{SELECT wait_event FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
			}) ne 'ended';
	});

sql(
	$node, qq{
	SET synchronous_commit = local;
	SELECT asyncpool.start();
	SELECT asyncpool.spawn(@{[ mark('spawned') ]})});
my $waiter = session($node)->start("SELECT asyncpool.wait($scheduled)");
becomes(
	$node, qq{
	SELECT count(*) FILTER (WHERE pid = @{[ $waiter->pid ]}),
		count(*) FILTER (WHERE backend_type = 'asyncpool worker') > 0
	FROM pg_stat_activity WHERE wait_event = 'SyncRep'},
	'1|t', 'a waiter and a spawned job wait for the absent standby');

sql($node, 'ALTER SYSTEM RESET synchronous_standby_names');
note 'a fast stop without the standby took ',
  seconds_for(sub { $node->stop('fast') }), ' s';
isnt($waiter->finish->{stdout}, 't', 'the waiter is not told of success');
$node->start;
sql($node, "SELECT asyncpool.wait($scheduled)");
is(marks($node), 'scheduled spawned', 'each effect is there once');

done_testing();
