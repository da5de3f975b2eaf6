# Holds jobs in the middle of their command until it is released.  It is an
# advisory lock, so a restart of the server releases it too.

package AsyncpoolTest::Gate;

use strict;
use warnings FATAL => 'all';

use Test::Builder;

my $last_key = 7_000_000;

sub new
{
	my ($class, $session) = @_;
	my $self = bless { session => $session, key => ++$last_key }, $class;

	$self->hold;
	return $self;
}

# An expression that waits while the gate is closed.  It contains no quotes.
sub call
{
	my ($self) = @_;

	return "pg_advisory_xact_lock_shared($self->{key})";
}

# The same as a statement.
sub command
{
	my ($self) = @_;

	return 'SELECT ' . $self->call;
}

# How many sessions stand at the gate.
sub waiting
{
	my ($self) = @_;

	return $self->{session}->query(
		"SELECT count(*) FROM pg_locks
		 WHERE locktype = 'advisory' AND objid = $self->{key} AND NOT granted");
}

# Return when exactly so many do; one by default.
sub await
{
	my ($self, $count) = @_;

	$count //= 1;
	return AsyncpoolTest::poll_until("$count at the gate",
		sub { $self->waiting == $count });
}

# waiting_becomes(COUNT, NAME): a test that exactly so many come to stand there.
sub waiting_becomes
{
	my ($self, $count, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return AsyncpoolTest::eventually(sub { $self->waiting }, 'eq', $count, $name);
}

sub hold
{
	my ($self) = @_;

	$self->{session}->query("SELECT pg_advisory_lock($self->{key})");
	return;
}

sub release
{
	my ($self) = @_;

	$self->{session}->query("SELECT pg_advisory_unlock($self->{key})");
	return;
}

1;
