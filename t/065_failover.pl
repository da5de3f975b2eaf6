# The primary dies in the middle of a job, and a standby is promoted.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

# Returns a primary with a job at a gate and more behind it, its standby, and the
# gate.
sub new_busy_pair
{
	my ($name, %options) = @_;
	my $primary =
	  new_node("${name}_primary", %options, init => { allows_streaming => 1 });

	create_ledger($primary);
	my $standby = new_standby($primary, "${name}_standby");
	if ($name eq 'sync')
	{
		configure($primary, 'synchronous_standby_names', '*');
		await_synchronous($primary);
	}

	my $gate = gate($primary);
	my $done = schedule_mark($primary, 'done');

	sql(
		$primary, qq{
		SELECT asyncpool.wait($done);
		SELECT asyncpool.create_pool('paused');
		SELECT asyncpool.stop('paused');
		SELECT asyncpool.schedule(@{[ mark('child') ]}, name => 'child', depends_on =>
			ARRAY[$done, asyncpool.schedule(@{[ mark('cut', $gate->command) ]})]);
		SELECT asyncpool.schedule(@{[ mark('paused') ]}, pool => 'paused');
		SELECT asyncpool.cron('tick', '1 second', 'SELECT pg_postmaster_start_time() AS at')}
	);
	$gate->await;
	return ($primary, $standby, $gate);
}

sub was_quiet
{
	my ($standby) = @_;

	is_deeply([ grep { !/LOG:/ || /asyncpool / } log_entries($standby, 0) ],
		[], $standby->name . ': the log was quiet');
	is(scalar(() = pids_of($standby, 'worker')),
		0, $standby->name . ': no job ran there');
	return;
}

sub carries_on
{
	my ($node) = @_;
	my $name = $node->name;

	poll_sql($node, q{SELECT count(*) > 0 FROM ledger WHERE tag = 'child'});
	is( sql($node,
			q{SELECT string_agg(tag, ' ' ORDER BY tag) FROM ledger WHERE tag !~ ' '}),
		'child cut done',
		"$name: the interrupted job and its child run, once");
	is( sql($node, q{SELECT state, ready FROM asyncpool.stat_pools WHERE pool = 'paused'}),
		'stopped|1',
		"$name: a stopped pool stays stopped");
	becomes_cmp(
		$node, q{
		SELECT count(*) FROM asyncpool.jobs
		WHERE task = 'tick' AND status = 'ok' AND submitted_at > }
		  . literal(sql($node, 'SELECT now()')),
		'>', 0, "$name: cron entries fire");

	my $highest = sql($node, 'SELECT max(id) FROM asyncpool.job');
	cmp_ok(sql($node, q{SELECT asyncpool.schedule('SELECT 1')}),
		'>', $highest, "$name: ids are not given out again");
	is(sql($node, 'SELECT asyncpool.adopt()'), 0, "$name: nothing to adopt");
	return;
}

# With a synchronous standby nothing that was acknowledged is lost or repeated.
{
	my ($primary, $standby, $gate) = new_busy_pair('sync', preload => 1);

	was_quiet($standby);
	my $stamp = sql(
		$primary, q{
		SELECT asyncpool.schedule('SELECT clock_timestamp()') AS id \gset
		SELECT :id, asyncpool.result_json(:id)});
	my ($stamped) = split /\|/, $stamp;

	schedule_marks($primary, 'burst', 2000);
	$primary->stop('immediate');
	$standby->promote;

	# Preloaded, so no call is needed.
	carries_on($standby);
	sql($standby, q{SELECT asyncpool.wait(asyncpool.task('burst'))});
	is(tally($standby, 'burst'),
		'2000|2000', 'jobs that were running at full speed run once each');
	is(sql($standby, "SELECT $stamped, asyncpool.result_json($stamped)"),
		$stamp, 'a result that was returned stands');
	$standby->stop;
}

# An asynchronous standby that lags loses a job's effect together with its
# outcome, or a job together with the transaction that scheduled it.
{
	my ($primary, $standby, $gate) = new_busy_pair('async');

	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('insert'));
	was_quiet($standby);

	# This session outlives the promotion, and has used asyncpool before it.
	my $early = session($standby);
	sql($early, q{SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'))});

	configure($standby, 'primary_conninfo', '');
	poll_sql($standby, 'SELECT count(*) = 0 FROM pg_stat_wal_receiver');
	$gate->release;
	schedule_mark($primary, 'lost');
	poll_sql($primary, 'SELECT count(*) = 4 FROM ledger');
	$primary->stop('immediate');
	$standby->promote;

	sql($early, 'SELECT asyncpool.wait(' . schedule_mark($early, 'after promotion') . ')');
	carries_on($standby);
}

done_testing();
