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
use PostgreSQL::Test::Utils ();

use parent 'Exporter';

our @EXPORT_OK = qw(output_of start_daemon);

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

END
{
	local $? = $?;
	$_->kill_kill for @daemons;
}

1;
