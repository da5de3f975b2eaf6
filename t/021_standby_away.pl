# While the synchronous standby is away, a wait keeps to its timeout and never
# reports a job as done.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server ':all';
use Test::More;

my ($node, $s) = job_node(
	'primary',
	init => { allows_streaming => 1 },
	conf => "synchronous_standby_names = '*'\nsynchronous_commit = local");
my $standby = new_standby($node, 'standby');

sub strict_session
{
	my $session = session($node);

	sql($session, 'SET synchronous_commit = on');
	return $session;
}

sub await_standby_wait
{
	my ($session) = @_;

	return poll_sql($node,
		'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $session->pid,
		'SyncRep');
}

await_synchronous($node);
my $waiter = strict_session();
my $id = schedule($s, "SELECT put('first')");
is(sql($waiter, "SELECT wait($id, '1 hour')"), 't', 'with the standby there');

# An idle standby then sends no reports of its own accord.
configure($standby, 'wal_receiver_status_interval', '1h');
$id = schedule($s, "SELECT put('applied')");
sql($waiter,
	"BEGIN; SET LOCAL synchronous_commit = remote_apply; SELECT wait($id); COMMIT");
is(sql($standby, q{SELECT count(*) FROM sink WHERE v = 'applied'}),
	1, 'under remote_apply the standby shows what the job did');

$standby->stop;
$id = schedule($s, "SELECT put('second')");
is(outcome($s, $id), 'ok', 'a session that asks for no standby needs none');
is(sql($waiter, "SELECT wait($id, '10ms')"), 'f', 'wait() times out');
is(sql($waiter, "SELECT wait_any($id, '10ms')"), '', 'so does wait_any()');
is(sql($waiter, q{SELECT drain(timeout => '10ms')}), 'f', 'and drain()');
is(sqlstate($waiter, "CALL watch($id, '10ms')"), 'AP003', 'and watch()');

sql($waiter, 'SET client_min_messages = error; SET log_min_messages = error');
for my $call ("wait($id)", "result_json($id)")
{
	$waiter->start("SELECT $call");
	await_standby_wait($waiter);
	sql($s, 'SELECT pg_cancel_backend(' . $waiter->pid . ')');
	is($waiter->finish->{sqlstate}, '57014', 'a canceled wait is an error');
}

$node->restart;
$waiter = strict_session();
is(sql($waiter, "SELECT wait($id, '10ms')"),
	'f', 'a restart does not make the job count as replicated');

$waiter->start("SELECT wait($id)");
await_standby_wait($waiter);
$standby->start;
is($waiter->output, 't', 'the wait ends when the standby is back');

$standby->stop;
$id = schedule($node, "SELECT put('third')");
$waiter->start("SELECT wait($id)");
await_standby_wait($waiter);
configure($node, 'synchronous_standby_names', '');
is($waiter->output, 't', 'or when none is required any more');

done_testing();
