# A pool gives way to clients that want every processor.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use IPC::Run ();
use List::Util qw(uniq);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my ($clients) = qx{getconf _NPROCESSORS_ONLN} =~ /(\d+)/;
$clients *= 2;
my ($node, $s) = job_node('main', conf => 'max_connections = ' . ($clients + 20));
my $script = PostgreSQL::Test::Utils::tempdir() . '/client.sql';
my $heavy = 'SELECT count(*) FROM (SELECT generate_series(1, 200000)) g';

sub pool
{
	my ($columns) = @_;

	return "SELECT $columns FROM stat_pools WHERE pool = 'default'";
}

is(sql($s, pool('min_workers, yield_to_clients')), '1|t', 'the defaults');
sql(
	$s, qq{
	SELECT stop(), create_pool('small');
	SELECT count(schedule('$heavy', task => 'backlog')) FROM generate_series(1, 50000)});
my $reason = 'SELECT wait_reason FROM jobs WHERE id = 50000';

# The reasons over a time in which a pool that gives way would pause.
sub reasons
{
	return join ' ', uniq map { sql($s, "SELECT pg_sleep(0.02) \\gset\n$reason") } 1 .. 20;
}

append_to_file($script, "$heavy;\nSELECT schedule('SELECT 1', pool => 'small');\n");
my $pgbench = IPC::Run::start(
	[ 'pgbench', '-n', '-T', 600, '-c', $clients, '-f', $script, $node->connstr('postgres') ],
	'>', \my $output, '2>&1');
poll_sql($s, q{SELECT jobs_submitted > 0 FROM stat_pools WHERE pool = 'small'});
sql($s, 'SELECT start()');

becomes($s, q{SELECT bool_or(reason = 'yielding') FROM stat_scaling WHERE pool = 'default'},
	't', 'it shrinks');
becomes($s, $reason, 'yielding', 'and pauses');
my $done = sql($s, pool('jobs_succeeded'));
becomes_cmp($s, pool('jobs_succeeded'), '>', $done + 1, 'but does not stop');
becomes($s, q{SELECT jobs_succeeded > 0 AND ready = 0 FROM stat_pools WHERE pool = 'small'},
	't', "the clients' small jobs are done");

sql($s, q{SELECT alter_pool('default', min_workers => 2)});
becomes($s, pool('running'), 2, 'min_workers is a floor');
eventually(\&reasons, 'eq', 'pool_busy', 'at which it does not pause');

sql($s, q{SELECT alter_pool('default', min_workers => 1)});
becomes($s, $reason, 'yielding', 'it gives way again without that');
sql($s, q{SELECT alter_pool('default', yield_to_clients => false)});
eventually(\&reasons, 'eq', 'pool_busy', 'but not if it is told not to');

sql($s, q{SELECT alter_pool('default', yield_to_clients => true)});
poll_sql($s, $reason, 'yielding');
$pgbench->kill_kill;
becomes($s, "SELECT pg_sleep(0.2) \\gset\n" . pool('target_workers > 1'),
	't', 'it grows once the clients have left');

sql($s, q{SELECT stop(), alter_pool('default', yield_to_clients => false)});
$node->restart;
is(sql($node, pool('yield_to_clients')), 'f', 'the setting lasts through a restart');

done_testing();
