# A server seen from outside: its standbys, its processes and its log.

package AsyncpoolTest::Server;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(sql poll_sql poll_until);
use Carp;
use Cwd qw(abs_path);
use File::Basename qw(dirname);
use File::Path qw(remove_tree);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

use parent 'Exporter';

our @EXPORT_OK = qw(
  new_standby await_synchronous configure await_recovery crash_worker
  kill_postmaster pids_of workers_agree log_position log_entries crashes
  seconds_for build_library create_collation
);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# new_standby(PRIMARY, NAME): a running node that streams from the primary.
sub new_standby
{
	my ($primary, $name) = @_;
	my $standby = PostgreSQL::Test::Cluster->new($name);

	$primary->backup($name);
	$standby->init_from_backup($primary, $name, has_streaming => 1);
	remove_tree($primary->backup_dir . "/$name");
	$standby->start;
	return $standby;
}

# await_synchronous(PRIMARY): until a standby confirms its commits.
sub await_synchronous
{
	my ($primary) = @_;

	return poll_sql($primary,
		q{SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'}
	);
}

# configure(NODE, NAME, VALUE): change a setting of the running server.  The
# value must be written as SHOW prints it.
sub configure
{
	my ($node, $name, $value) = @_;

	sql($node, "ALTER SYSTEM SET $name = '$value'");
	$node->reload;
	return poll_until("$name to be $value",
		sub { sql($node, "SHOW $name") eq $value });
}

# await_recovery(NODE, POSITION): until the log, from that position on, shows that
# the server has crashed and is up again.
sub await_recovery
{
	my ($node, $position) = @_;

	return $node->wait_for_log(qr/reinitializing.*ready to accept connections/s,
		$position);
}

# crash_worker(NODE, PID): kill one of the node's processes outright, and
# return once the server has recovered.  Open sessions and gates are lost.
sub crash_worker
{
	my ($node, $pid) = @_;
	my $position = log_position($node);

	kill 'KILL', $pid or croak "could not kill process $pid: $!";
	return await_recovery($node, $position);
}

# kill_postmaster(NODE): kill it outright and start another, which succeeds only
# once all children of the old one have noticed and left.
sub kill_postmaster
{
	my ($node) = @_;

	$node->kill9;
	return poll_until(
		'the children of a killed postmaster to leave',
		sub {
			return 1 if $node->start(fail_ok => 1);

			# The node may have taken the old postmaster for a new one.
			$node->stop('immediate', fail_ok => 1);
			return 0;
		});
}

# pids_of(TARGET, KIND): the processes of type "asyncpool KIND".
sub pids_of
{
	my ($target, $kind) = @_;

	return split /\n/, sql(
		$target, qq{
		SELECT pid FROM pg_stat_activity
		WHERE backend_type = 'asyncpool $kind' ORDER BY pid});
}

# A query that prints "agree" if both views count exactly the workers that the
# server has, and otherwise the three counts.
sub workers_agree
{
	return q{
		SELECT CASE WHEN counted = alive AND listed = alive THEN 'agree'
			ELSE format('stat_server %s, stat_workers %s, pg_stat_activity %s', counted, listed, alive) END
		FROM (SELECT (SELECT workers FROM asyncpool.stat_server) AS counted,
				(SELECT count(*) FROM asyncpool.stat_workers) AS listed, count(*) AS alive
			FROM pg_stat_activity WHERE backend_type = 'asyncpool worker') counts};
}

sub log_position
{
	my ($node) = @_;

	return -s $node->logfile;
}

# log_entries(NODE, POSITION): the first line of each message since then.
sub log_entries
{
	my ($node, $position) = @_;

	return grep { /\b(?:LOG|WARNING|ERROR|FATAL|PANIC):  / }
	  split /\n/, slurp_file($node->logfile, $position);
}

# crashes(NODE, POSITION = 0): how often the server has restarted itself.
sub crashes
{
	my ($node, $position) = @_;

	return scalar grep { /terminating any other active server processes/ }
	  log_entries($node, $position // 0);
}

# seconds_for(CODE): how long it takes.
sub seconds_for
{
	my ($code) = @_;
	my $start = clock_gettime(CLOCK_MONOTONIC);

	$code->();
	return sprintf '%.2f', clock_gettime(CLOCK_MONOTONIC) - $start;
}

# create_collation(TARGET, NAME, OPTIONS): an ICU collation with those options.  A
# server that is built without ICU gets one that orders as "C" does.
sub create_collation
{
	my ($target, $name, $options) = @_;
	my $has_icu = sql($target, q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'});

	return sql($target,
		"CREATE COLLATION $name " . ($has_icu ? "(provider = icu, $options)" : 'FROM "POSIX"'));
}

# build_library(NAME): compile t/lib/NAME.c, for a server's LD_PRELOAD.  Returns a
# hash of its path, "library", and "link", the path of a link to control it by.
sub build_library
{
	my ($name) = @_;
	my $folder = abs_path(PostgreSQL::Test::Utils::tempdir());

	system_or_bail('cc', '-shared', '-fPIC', '-o', "$folder/$name.so",
		dirname(__FILE__) . "/../$name.c", '-ldl');
	return { library => "$folder/$name.so", link => "$folder/link" };
}

1;
