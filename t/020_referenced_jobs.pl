# A finished spawned job stays in memory while a session has a use for it,
# however old it gets and whatever else needs the room.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server ':all';
use Test::More;

my ($node, $s) = job_node(
	'main',
	preload => 1,
	conf => 'asyncpool.max_memory = 4MB');

sub finished
{
	my ($command) = @_;
	my $id = spawn($s, $command);

	sql($s, "SELECT wait($id)");
	return $id;
}

# Has a session wait for a finished job and a running one while CODE makes the
# server forget a younger finished job.
sub survives
{
	my ($what, $code) = @_;
	my $gate = gate($node);
	my $old = finished('SELECT 42 AS n');
	my $running = spawn($s, $gate->command);
	my $waiter = session($node)->start("SELECT wait(ARRAY[$old, $running])");

	await_waiters($s, $running);
	my $younger = finished('SELECT 1');

	$code->();
	poll_until('a younger job to be forgotten',
		sub {
			sql($s, 'SELECT FROM stat_server');
			return sqlstate($s, "SELECT status($younger)") eq '42704';
		});
	is(sql($s, "SELECT result_json($old)"),
		'[{"n": 42}]', "an awaited job outlasts $what");
	$gate->release;
	is($waiter->output, 't', 'and the wait succeeds');
	return;
}

survives('the results of others',
	sub { finished(q{SELECT repeat('x', 400000)}) for 1 .. 5 });
survives('history_retention',
	sub { configure($node, 'asyncpool.history_retention', '1s'); $s = session($node) });
is(crashes($node), 0, 'the server never crashed');

done_testing();
