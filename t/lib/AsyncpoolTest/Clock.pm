# The time of day as a server sees it; moved_clock.c does the work.  The
# monotonic clock stays true, as it does when an administrator sets the date.

package AsyncpoolTest::Clock;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(session);
use AsyncpoolTest::Server qw(build_library);
use Carp;
use Time::HiRes ();

sub new
{
	my ($class) = @_;
	my $self = bless build_library('moved_clock'), $class;

	$self->_set_offset(0);
	return $self;
}

# Start a node under this clock.
sub start_node
{
	my ($self, $node) = @_;

	local $ENV{LD_PRELOAD} = $self->{library};
	local $ENV{CLOCK_OFFSET_LINK} = $self->{link};
	return $node->start;
}

# restart_later(NODE, SECONDS, MODE = 'fast'): move it while the node is down.
# Returns a new session.
sub restart_later
{
	my ($self, $node, $seconds, $mode) = @_;

	$node->stop($mode // 'fast');
	$self->jump($seconds);
	$self->start_node($node);
	return session($node);
}

# Move it by so many seconds, forward or back.
sub jump
{
	my ($self, $seconds) = @_;

	return $self->_set_offset($self->{offset} + $seconds);
}

# Move it to so many seconds after the epoch.
sub jump_to
{
	my ($self, $epoch) = @_;

	return $self->_set_offset($epoch - Time::HiRes::time());
}

sub _set_offset
{
	my ($self, $offset) = @_;
	my $link = $self->{link};

	$self->{offset} = $offset;
	symlink sprintf('%.0f', $offset * 1e6), "$link.new"
	  or croak "could not create $link.new: $!";
	rename "$link.new", $link or croak "could not replace $link: $!";
	return;
}

1;
