# The torture test's primary and synchronous standby, and what can befall them.
# A fault returns once there is a primary to connect to again.

package AsyncpoolTest::Torture::Faults;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(:all);

# These leave shared memory as it is, along with whatever has leaked in it.
my %mild = (
	'terminate a worker' => sub { $_[0]->_terminate('asyncpool worker') },
	'terminate the launcher' => sub { $_[0]->_terminate('asyncpool launcher') },
	'terminate a client' => sub { $_[0]->_terminate('client backend') },
	'terminate all of ours' => \&_terminate_all);

my %severe = (
	'kill a worker' => sub { $_[0]->_kill('asyncpool worker') },
	'kill the launcher' => sub { $_[0]->_kill('asyncpool launcher') },
	'kill a client' => sub { $_[0]->_kill('client backend') },
	'kill the postmaster' => sub { kill_postmaster($_[0]->primary) },
	'smart stop' => \&_stop_smart,
	'fast stop' => sub { $_[0]->_restart('fast') },
	'immediate stop' => sub { $_[0]->_restart('immediate') },
	'failover' => \&_fail_over);

# The primary is a node from new_node() that allows streaming.
sub new
{
	my ($class, $primary, $clients) = @_;
	my $self = bless {
		primary => $primary,
		clients => $clients,
		standbys => 0,
		kills => 0,
		crashes => 0
	}, $class;

	# First, so that every standby inherits it.
	configure($primary, 'synchronous_standby_names', '*');
	$self->_add_standby;
	return $self;
}

sub mild
{
	my @names = sort keys %mild;

	return @names;
}

sub severe
{
	my @names = sort keys %severe;

	return @names;
}

sub primary
{
	my ($self) = @_;

	return $self->{primary};
}

# The crashes of any primary that no fault accounts for.
sub unprovoked_crashes
{
	my ($self) = @_;

	return $self->{crashes} + crashes($self->primary) - $self->{kills};
}

sub inject
{
	my ($self, $name) = @_;

	($mild{$name} // $severe{$name})->($self);
	$self->{clients}->leave if $severe{$name};
	return;
}

# A process of that type, a busy one if possible.
sub _victim
{
	my ($self, $type) = @_;

	return poll_until(
		"a process of type $type",
		sub {
			sql(
				$self->primary, qq{
				SELECT pid FROM pg_stat_activity
				WHERE backend_type = '$type' AND pid <> pg_backend_pid()
				ORDER BY state = 'active' DESC NULLS LAST, random() LIMIT 1});
		});
}

sub _terminate
{
	my ($self, $type) = @_;

	return sql($self->primary,
		'SELECT pg_terminate_backend(' . $self->_victim($type) . ')');
}

sub _terminate_all
{
	my ($self) = @_;

	return sql(
		$self->primary, q{
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE backend_type LIKE 'asyncpool%'});
}

# A worker can give up its slot, and leave, before the signal reaches it.
sub _kill
{
	my ($self, $type) = @_;
	my $node = $self->primary;
	my $position = log_position($node);

	poll_until(
		"a killed process of type $type to be noticed",
		sub {
			my $pid = $self->_victim($type);

			kill 'KILL', $pid or return 0;
			poll_until("process $pid to end", sub { !kill 0, $pid });

			# The postmaster has dealt with the death by the time it accepts this.
			PostgreSQL::Test::Utils::run_log(
				[ 'pg_isready', '--timeout=0', '--dbname=' . $node->connstr ]);
			return crashes($node, $position);
		});
	$self->{kills}++;
	return await_recovery($node, $position);
}

sub _restart
{
	my ($self, $mode) = @_;

	$self->primary->stop($mode);
	return $self->primary->start;
}

# A smart stop waits for the clients, and they for room and for their jobs.
sub _stop_smart
{
	my ($self) = @_;
	my $node = $self->primary;

	# Once it has begun, a standby can no longer connect to release their commits.
	await_synchronous($node);
	PostgreSQL::Test::Utils::system_or_bail('pg_ctl', 'stop', '--no-wait',
		'--mode=smart', '-D', $node->data_dir);
	$self->{clients}->leave;
	poll_until('the smart stop', sub { !-e $node->data_dir . '/postmaster.pid' });

	# There is nothing left to stop, but the node must learn that.
	$node->stop('immediate', fail_ok => 1);
	return $node->start;
}

sub _fail_over
{
	my ($self) = @_;
	my $old = $self->primary;

	$old->stop('immediate');
	$self->{crashes} += crashes($old);
	$old->clean_node;

	$self->{primary} = $self->{standby};
	$self->primary->promote;
	return $self->_add_standby;
}

sub _add_standby
{
	my ($self) = @_;

	$self->{standby} =
	  new_standby($self->primary, 'standby' . ++$self->{standbys});
	return await_synchronous($self->primary);
}

1;
