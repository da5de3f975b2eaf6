# total_timeout: what it covers, what it cancels, and how it survives a restart.
# The server's clock is moved, so that a deadline passes when the test is ready.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Clock;
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $s) = job_node('main');
my $clock = AsyncpoolTest::Clock->new;

$s = $clock->restart_later($node, 0);
sql($s, q{SELECT create_pool('later'), stop('later')});

sub standing
{
	return "SELECT status, error_code, attempts FROM jobs WHERE id = $_[0]";
}

my $queued = schedule($s, 'SELECT 1', q{pool => 'later', total_timeout => '100ms'});
my $gate = schedule($s, 'SELECT 1', q{pool => 'later'});
my $blocked = schedule($s, 'SELECT 1',
	"depends_on => ARRAY[$gate], total_timeout => '100ms'");
my $retrying = schedule($s, 'SELECT 1 / 0',
	q{total_timeout => '30min', max_attempts => 5, retry_delay => '1d'});
my $parent = schedule(
	$s,
	q{SELECT schedule_graph('[
		{"name": "load", "command": "SELECT 1", "pool": "later"},
		{"name": "alert", "command": "SELECT 1", "depends_on": ["load"], "run_if": "failed"}]')},
	q{total_timeout => '30min', wait_for_children => true});
my $children =
  "SELECT string_agg(status, '|' ORDER BY id) FROM jobs WHERE parent = $parent";

becomes($s, standing($queued), 'failed|AP003|0', 'a job expires unstarted');
poll_sql($s, "SELECT status($retrying), status($parent)",
	'delayed|waiting');
$clock->jump(3600);
becomes($s, standing($retrying), 'failed|AP003|1',
	'the wait for another attempt counts');
becomes($s, standing($parent), 'failed|AP003|1', 'so do children');
becomes($s, $children, 'canceled|ok', 'they are canceled, and the alert fires');
is(sql($s, standing($blocked)), 'blocked||0', 'waiting for a dependency does not');

sql($s, "SELECT cancel($gate), start('later')");
sql($s, "SELECT retry($parent)");
becomes($s, standing($parent), 'ok||1', 'retry() starts the clock afresh');
is(sql($s, $children), 'ok|skipped', 'and resets the alert');

# A running job goes by the monotonic clock.  Its time may be up before it starts.
my $running = poll_until(
	'a job to start in time',
	sub {
		my $id = schedule($s, 'SELECT pg_sleep(600)',
			q{total_timeout => '1s', timeout => '1h', max_attempts => 5});

		outcome($s, $id);
		return job($s, $id, 'attempts') && $id;
	});
is(sql($s, standing($running)),
	'failed|AP003|1', 'a running job is stopped, and not retried');

# Two hours pass while the server is down.
sql($s, q{SELECT stop('later')});
$queued = schedule($s, 'SELECT 1', q{pool => 'later', total_timeout => '1h'});
my $patient = schedule($s, 'SELECT 1', q{pool => 'later', total_timeout => '3h'});
$parent = schedule($s, q{SELECT schedule('SELECT 1', pool => 'later')},
	q{total_timeout => '1h', wait_for_children => true});
await_status($s, $parent, 'waiting');
$s = $clock->restart_later($node, 2 * 3600);
becomes($s, standing($queued), 'failed|AP003|0',
	'the clock of a queued job runs across a restart');
becomes($s, standing($parent), 'failed|AP003|1', "so does a parent's");
becomes($s, "SELECT status FROM jobs WHERE parent = $parent",
	'canceled', 'whose child is canceled');
is(sql($s, standing($patient)), 'ready||0', 'a job with time left goes on');

done_testing();
