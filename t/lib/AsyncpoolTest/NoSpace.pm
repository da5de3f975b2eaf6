# Lets the servers of a test run out of space without filling anything.  Make the
# object before starting them; no_space.c does the work.

package AsyncpoolTest::NoSpace;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest::Server qw(build_library);
use Carp;
use Cwd qw(abs_path);

sub new
{
	my ($class) = @_;

	return bless build_library('no_space'), $class;
}

# The variables that a server must be started with.
sub environment
{
	my ($self) = @_;

	return (LD_PRELOAD => $self->{library}, NO_SPACE_LINK => $self->{link});
}

# From now on, no file under that folder can grow.
sub fill
{
	my ($self, $folder) = @_;

	symlink abs_path($folder), $self->{link}
	  or croak "could not create $self->{link}: $!";
	return;
}

sub free
{
	my ($self) = @_;

	unlink $self->{link} or croak "could not remove $self->{link}: $!";
	return;
}

1;
