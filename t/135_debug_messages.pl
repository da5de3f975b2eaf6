# The background processes say what they decide, and why, at DEBUG1.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server qw(log_position);
use Test::More;

# One slot is the launcher's, and three are left for its children.
my ($node, $s) = job_node(
	'main',
	preload => 1,
	conf => q{
		log_min_messages = debug1
		log_statement = none
		max_worker_processes = 4
		max_logical_replication_workers = 0
		asyncpool.max_workers = 8});
my $gate = gate($node);
my $database = sql($s, 'SELECT oid FROM pg_database WHERE datname = current_database()');
my $role = sql($s, 'SELECT current_user::regrole::oid');
my $offset = 0;

sub says
{
	my ($message, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return gets_logged($node, $offset, qr/DEBUG:  asyncpool $message$/m, $name);
}

sql($s, "SELECT create_pool('brief', 0, 2, idle_timeout => '50 ms')");
await_status($s, schedule($s, 'SELECT 1', "pool => 'brief'"), 'ok');
says("launcher is starting a worker for database $database, role $role", 'starting a worker');
says('worker is leaving: it has been idle for idle_timeout', 'an idle worker leaving');

$offset = log_position($node);
sql($s, "SELECT create_pool('growing', 1, 8, sample_interval => '20 ms', cooldown => '20 ms')");
schedule($s, $gate->command, "pool => 'growing'") for 1 .. 8;
says('launcher resized pool "growing" from 2 to \d: \w.*', 'resizing a pool, and why');
says("launcher was refused a slot for a worker for database $database, role $role",
	'running out of slots');
sql($s, "SELECT alter_pool('growing', 3, 3)");
$gate->await(3);
$gate->release;
sql($s, "SELECT drain('growing')");

# The idle workers have all the slots, and are of no use to another role.
$offset = log_position($node);
sql($s, 'CREATE ROLE other LOGIN SUPERUSER; SET ROLE other');
my $id = schedule($s, 'SELECT 1');
sql($s, 'RESET ROLE');
await_status($s, $id, 'ok');
says('launcher dismissed \d of the idle workers, to make room', 'dismissing a worker');
says('worker is leaving: it was dismissed', 'which leaves');

$offset = log_position($node);
$id = schedule($s, 'SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(600)');
says("launcher is starting a maintainer for database $database, role 0", 'starting a maintainer');
says("maintainer wrote off attempt 1 of job $id", 'writing off an attempt');
says('maintainer is leaving: it has nothing to do', 'a maintainer leaving');

$offset = log_position($node);
sql($s, "SELECT remove($id)");
says('maintainer pruned the history \(jobs deleted: 1\)', 'pruning');

sql($s, "SELECT cron('tick', '1 second', 'SELECT 1')");
says('maintainer found cron entry "tick" due to fire', 'firing a cron entry');

done_testing();
