# The torture test's clients: sessions that each take one random step after
# another, and a record, outside the server, of what they were told.

package AsyncpoolTest::Torture::Clients;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(poll_until session sqlstate);
use Carp;
use PostgreSQL::Test::Utils ();
use Time::HiRes qw(usleep);

my @users = qw(alice alice bob bob);

# A fault has taken the connection away.
my %disconnects = map { $_ => 1 } qw(08006 57P01);

# Clients run into each other: in a deadlock, or over a job that one has removed.
my %collisions = map { $_ => 1 } qw(40P01 42704);

sub new
{
	my ($class, $seed) = @_;

	return bless {
		seed => $seed,
		sessions => [],
		busy => [],
		abandoned => [],
		steps => 0,
		jobs => 0,
		reports => {},
		errors => {},
		surprises => []
	}, $class;
}

# How many jobs have been acknowledged.
sub jobs
{
	my ($self) = @_;

	return $self->{jobs};
}

# The errors that no client should have got.
sub surprises
{
	my ($self) = @_;

	return @{ $self->{surprises} };
}

sub summary
{
	my ($self) = @_;
	my $errors = $self->{errors};

	return "$self->{steps} steps; errors: " . join ', ',
	  map { "$errors->{$_} of $_" } sort keys %$errors;
}

# Statements that copy the record into the database.
sub record_as_sql
{
	my ($self) = @_;
	my $reports = $self->{reports};

	return join ";\n",
	  map { "INSERT INTO $_ VALUES " . join ', ', @{ $reports->{$_} } }
	  sort keys %$reports;
}

# Keep all clients busy on the node until so many jobs have been acknowledged,
# and leave them in the middle of a step.
sub run_until
{
	my ($self, $node, $jobs) = @_;
	my $last_progress = time;

	while (1)
	{
		for my $client (0 .. $#users)
		{
			next
			  if $self->{busy}[$client] && !$self->{sessions}[$client]->is_done;
			$self->_end_step($client);
			$self->end_abandoned($node);
			$self->_begin_step($client, $node);
			$last_progress = time;
		}
		last if $self->{jobs} >= $jobs;
		croak 'all clients hang'
		  if time - $last_progress > $PostgreSQL::Test::Utils::timeout_default;
		usleep(2000);
	}
	return;
}

# Let the steps that are under way end, and disconnect.
sub leave
{
	my ($self) = @_;

	$self->_end_step($_) for 0 .. $#users;
	$self->{sessions} = [];
	return;
}

# Submits jobs in a transaction that is prepared, and ended a moment later.  A
# fault in between leaves it to end_abandoned().
sub _two_phase_step
{
	my ($step, $client, $seed) = @_;

	return qq{
		BEGIN;
		SELECT FROM setseed($seed), submit($step, $client);
		PREPARE TRANSACTION '$step';
		SELECT FROM pg_sleep(0.05);
		SELECT '@{[ $step % 36 ? 'COMMIT' : 'ROLLBACK' ]} PREPARED ' || quote_literal(gid)
		FROM pg_prepared_xacts WHERE gid = '$step' \\gexec
	};
}

# Commit the prepared transactions of clients that have lost their connection.
sub end_abandoned
{
	my ($self, $node) = @_;

	for my $step (splice @{ $self->{abandoned} })
	{
		# The session that is leaving may still have it locked.
		poll_until("the end of step $step",
			sub { sqlstate($node, "COMMIT PREPARED '$step'") =~ /^(00000|42704)$/ });
	}
	return;
}

# Like leave(), on a node that is up, and leaves no transaction prepared.  A step
# may be waiting for one that was abandoned.
sub wind_down
{
	my ($self, $node) = @_;

	poll_until(
		'the clients to end their steps',
		sub {
			$self->_end_step($_)
			  for grep { $self->{busy}[$_] && $self->{sessions}[$_]->is_done } 0 .. $#users;
			$self->end_abandoned($node);
			return !grep { $_ } @{ $self->{busy} };
		});
	return $self->leave;
}

sub _begin_step
{
	my ($self, $client, $node) = @_;
	my $step = ++$self->{steps};

	# What a step does depends on the seed and its number, not on the timing.
	my $seed = ($self->{seed} * 7919 + $step) % 1_000_003 / 1_000_003;

	$self->{sessions}[$client] //= session($node, user => $users[$client]);
	$self->{sessions}[$client]->start(
		$step % 12
		? "CALL act($step, $client, $seed)"
		: _two_phase_step($step, $client, $seed));
	$self->{busy}[$client] = $step;
	return;
}

sub _end_step
{
	my ($self, $client) = @_;

	my $step = $self->{busy}[$client] or return;
	$self->{busy}[$client] = 0;

	my $result = $self->{sessions}[$client]->finish;
	my $state = $result->{sqlstate};

	if (my ($table, $rows) = $result->{stdout} =~ /^(\w+) (.*\))$/m)
	{
		push @{ $self->{reports}{$table} }, $rows;
		$self->{jobs} += $1 if $table eq 'acknowledged' && $rows =~ /(\d+)\)/;
	}
	return if $state eq '00000';

	$self->{errors}{$state}++;
	return if $collisions{$state};
	push @{ $self->{surprises} }, $result->{stderr} unless $disconnects{$state};
	push @{ $self->{abandoned} }, $step unless $step % 12;
	$self->{sessions}[$client] = undef;
	return;
}

1;
