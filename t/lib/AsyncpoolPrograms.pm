# Runs other people's programs against a test server: clients to their end, and
# daemons on a loopback port until the test exits.

package AsyncpoolPrograms;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(poll_until);
use Carp;
use File::Basename qw(basename);
use IO::Socket::INET;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file);

use parent 'Exporter';

our @EXPORT_OK = qw(output_of start_daemon start_pgbouncer);

my @daemons;

# output_of(COMMAND...): its standard output.  Dies if it fails or hangs.
sub output_of
{
	my (@command) = @_;
	my ($stdout, $stderr);

	IPC::Run::run(\@command, \undef, \$stdout, \$stderr,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default))
	  or croak "@command failed:\n$stdout$stderr";
	return $stdout;
}

# start_daemon(PORT, COMMAND...): returns once it accepts connections.
sub start_daemon
{
	my ($port, @command) = @_;
	my $log =
	  "$PostgreSQL::Test::Utils::log_path/" . basename($command[0]) . '.log';
	my $daemon = IPC::Run::start(\@command, \undef, '&>', $log);

	push @daemons, $daemon;
	return poll_until(
		"$command[0] to listen",
		sub {
			$daemon->pumpable
			  or croak PostgreSQL::Test::Utils::slurp_file($log);
			return IO::Socket::INET->new("127.0.0.1:$port");
		});
}

# start_pgbouncer(NODE, SETTING...): its port.  It pools the role "app" by
# transaction.
sub start_pgbouncer
{
	my ($node, @settings) = @_;
	my $port = PostgreSQL::Test::Cluster::get_free_port();
	my $folder = $node->basedir;
	my $server_port = $node->port;

	append_to_file("$folder/users.txt", qq{"app" ""\n});
	append_to_file("$folder/pgbouncer.ini", <<~"END");
		[databases]
		postgres = host=127.0.0.1 port=$server_port
		[pgbouncer]
		listen_addr = 127.0.0.1
		listen_port = $port
		unix_socket_dir =
		auth_type = trust
		auth_file = $folder/users.txt
		pool_mode = transaction
		@{[ join "\n", @settings ]}
		END
	start_daemon($port, 'pgbouncer', "$folder/pgbouncer.ini");
	return $port;
}

END
{
	local $? = $?;
	$_->kill_kill for @daemons;
}

1;
