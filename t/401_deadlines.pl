# total_timeout: what it covers, what it cancels, and how it survives a restart.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql($s, q{SELECT asyncpool.create_pool('later'), asyncpool.stop('later')});

sub schedule
{
	my ($command, $more) = @_;

	return sql($s, 'SELECT asyncpool.schedule(' . literal($command) . ", $more)");
}

sub outcome
{
	return "SELECT status, error_code, attempts FROM asyncpool.jobs WHERE id = $_[0]";
}

my $queued = schedule('SELECT 1', q{pool => 'later', total_timeout => '100ms'});
my $gate = schedule('SELECT 1', q{pool => 'later'});
my $blocked = schedule('SELECT 1',
	"depends_on => ARRAY[$gate], total_timeout => '100ms'");
my $running = schedule('SELECT pg_sleep(600)',
	q{total_timeout => '2s', timeout => '1h', max_attempts => 5});
my $retrying = schedule('SELECT 1 / 0',
	q{total_timeout => '2s', max_attempts => 5, retry_delay => '1h'});
my $parent = schedule(
	q{SELECT asyncpool.schedule_graph('[
		{"name": "load", "command": "SELECT 1", "pool": "later"},
		{"name": "alert", "command": "SELECT 1", "depends_on": ["load"], "run_if": "failed"}]')},
	q{total_timeout => '2s', wait_for_children => true});
my $children =
  "SELECT string_agg(status, '|' ORDER BY id) FROM asyncpool.jobs WHERE parent = $parent";

becomes($s, outcome($queued), 'failed|AP003|0', 'a job expires unstarted');
becomes($s, outcome($running), 'failed|AP003|1',
	'a running job is stopped, and not retried');
becomes($s, outcome($retrying), 'failed|AP003|1',
	'the wait for another attempt counts');
becomes($s, outcome($parent), 'failed|AP003|1', 'so do children');
becomes($s, $children, 'canceled|ok', 'they are canceled, and the alert fires');
is(sql($s, outcome($blocked)), 'blocked||0', 'waiting for a dependency does not');

sql($s, "SELECT asyncpool.cancel($gate), asyncpool.start('later')");
sql($s, "SELECT asyncpool.retry($parent)");
becomes($s, outcome($parent), 'ok||1', 'retry() starts the clock afresh');
is(sql($s, $children), 'ok|skipped', 'and resets the alert');

# Two hours pass while the server is down.
sql($s, q{SELECT asyncpool.stop('later')});
$queued = schedule('SELECT 1', q{pool => 'later', total_timeout => '1h'});
my $patient = schedule('SELECT 1', q{pool => 'later', total_timeout => '3h'});
$parent = schedule(q{SELECT asyncpool.schedule('SELECT 1', pool => 'later')},
	q{total_timeout => '1h', wait_for_children => true});
await_status($s, $parent, 'waiting');
sql(
	$s, q{
	UPDATE asyncpool.job SET submitted_at = submitted_at - interval '2h';
	UPDATE asyncpool.job_state SET deadline_at = deadline_at - interval '2h'});
$node->restart;
$s = session($node);
becomes($s, outcome($queued), 'failed|AP003|0',
	'the clock of a queued job runs across a restart');
becomes($s, outcome($parent), 'failed|AP003|1', "so does a parent's");
becomes($s, "SELECT status FROM asyncpool.jobs WHERE parent = $parent",
	'canceled', 'whose child is canceled');
is(sql($s, outcome($patient)), 'ready||0', 'a job with time left goes on');

done_testing();
