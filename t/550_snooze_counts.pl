# A job that has snoozed is under way, unlike one that awaits its run_at.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

my $id = sql($s,
	q{SELECT asyncpool.schedule($$SELECT asyncpool.snooze('1h')$$, task => 'nap')});
await_status($s, $id, 'delayed');

my $standing = "SELECT wait_reason, asyncpool.drain(timeout => '10ms')
	FROM asyncpool.jobs WHERE id = $id";
is(sql($s, $standing), 'retry|f', 'drain() waits for a job that has snoozed');

$node->restart;
$s = session($node);
is(sql($s, $standing), 'retry|f', 'and still does after a restart');

sql($s, "SELECT asyncpool.cancel($id)");
is(sql($s, q{SELECT asyncpool.drain(timeout => '1min')}),
	't', 'until the job has ended');

done_testing();
