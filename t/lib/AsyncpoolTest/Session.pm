# A psql that stays connected, survives errors, and can be left running a
# statement.  PostgreSQL's own background psql differs from release to release.

package AsyncpoolTest::Session;

use strict;
use warnings FATAL => 'all';

use Carp;
use IPC::Run;
use PostgreSQL::Test::Utils ();

our @CARP_NOT = qw(AsyncpoolTest AsyncpoolTest::Gate);

my $end_mark = '-- end of batch --';

# Options are dbname and user.
sub new
{
	my ($class, $node, %options) = @_;
	my $self = bless { in => '', out => '', err => '' }, $class;

	$self->{timer} =
	  IPC::Run::timer($PostgreSQL::Test::Utils::timeout_default);
	$self->{psql} = IPC::Run::start(
		[
			$node->installed_command('psql'),
			'-XAtq',
			'--set=VERBOSITY=verbose',
			'--dbname=' . $node->connstr($options{dbname} // 'postgres'),
			$options{user} ? "--username=$options{user}" : ()
		],
		\$self->{in},
		\$self->{out},
		\$self->{err},
		$self->{timer});
	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	return $self;
}

# The process id of the backend.
sub pid
{
	my ($self) = @_;

	return $self->{pid};
}

# Send statements, and return without waiting for them.
sub start
{
	my ($self, $sql) = @_;

	$self->{sql} = $sql;
	$self->{in} .= "$sql\n;\n\\echo $end_mark\n\\warn $end_mark\n";
	$self->{timer}->start;
	$self->_pump(sub { $self->{in} eq '' }, 'pump_nb');
	return $self;
}

# Have the statements that start() sent come to their end?
sub is_done
{
	my ($self) = @_;

	return 1 unless $self->{psql}->pumpable;
	$self->{psql}->pump_nb;
	return $self->_has_ended;
}

# Wait for what start() sent.  Returns a hash of stdout, stderr and sqlstate,
# which is that of the first error, 08006 for a lost connection, or 00000.
sub finish
{
	my ($self) = @_;

	$self->{timer}->start;
	$self->_pump(sub { $self->_has_ended }, 'pump');

	my $fallback = $self->_has_ended ? '00000' : '08006';
	my ($stdout, $stderr) =
	  map { s/\n?(?:\Q$end_mark\E\n)?\z//r } @{$self}{qw(out err)};
	my ($sqlstate) = $stderr =~ /\b(?:ERROR|FATAL|PANIC):  (\w{5}):/;

	$self->{out} = $self->{err} = '';
	return {
		stdout => $stdout,
		stderr => $stderr,
		sqlstate => $sqlstate // $fallback
	};
}

# Wait for what start() sent, and return its output.  Dies on an error.
sub output
{
	my ($self) = @_;
	my $result = $self->finish;

	croak "$result->{stderr}\nwhile running: $self->{sql}"
	  if $result->{sqlstate} ne '00000';
	return $result->{stdout};
}

sub attempt
{
	my ($self, $sql) = @_;

	return $self->start($sql)->finish;
}

sub query
{
	my ($self, $sql) = @_;

	return $self->start($sql)->output;
}

# Disconnect.  A session that goes out of scope does so too.
sub quit
{
	my ($self) = @_;
	my $psql = delete $self->{psql} or return;

	$psql->signal('KILL') if $psql->pumpable;
	$self->{in} = '';
	$self->{timer}->start;
	$psql->finish;
	return;
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $@, $!) = ($?, $@, $!);

	$self->quit if ${^GLOBAL_PHASE} ne 'DESTRUCT';
	return;
}

sub _has_ended
{
	my ($self) = @_;

	return 2 == grep { /\Q$end_mark\E\n/ } @{$self}{qw(out err)};
}

sub _pump
{
	my ($self, $condition, $method) = @_;
	local $SIG{PIPE} = 'IGNORE';

	while (!$condition->() && $self->{psql}->pumpable)
	{
		croak "timed out while running: $self->{sql}\n$self->{err}"
		  if $self->{timer}->is_expired;

		# Writing to a psql that has lost its server and left is an error.
		last unless eval { $self->{psql}->$method; 1 };
	}
	return;
}

1;
