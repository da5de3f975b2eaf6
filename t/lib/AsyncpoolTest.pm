# What the TAP tests share: a server with the extension, and ways to run SQL on
# it and to wait for it.
#
# A $target is a node, which stands for a new connection to its database
# "postgres", or a session.  Options, given with a node, are dbname and user.
#
# becomes() and its kin are tests: when the time is up they print what they
# expected and found, and the file goes on.  The poll_ and await_ functions only
# prepare a test, and die instead.

package AsyncpoolTest;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest::Gate;
use AsyncpoolTest::Session;
use Carp;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils ();
use Scalar::Util qw(looks_like_number);
use Test::More;
use Time::HiRes qw(clock_gettime usleep CLOCK_MONOTONIC);

use parent 'Exporter';

our @EXPORT_OK = qw(
  new_node session gate sql sqlstate literal
  becomes becomes_cmp eventually gets_logged
  poll_until poll_sql await_status await_blocked
);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# new_node(NAME, OPTIONS): a running server with the extension in "postgres".
#
#   conf       more lines for postgresql.conf
#   preload    put asyncpool in shared_preload_libraries
#   init       a hash of options for PostgreSQL::Test::Cluster::init
#   extension  false to leave CREATE EXTENSION to the caller
#   install    the folder above the programs of another installation
sub new_node
{
	my ($name, %options) = @_;
	my $node =
	  PostgreSQL::Test::Cluster->new($name, install_path => $options{install});

	$node->init(
		extra => [ '--encoding=UTF8', '--no-locale' ],
		%{ $options{init} // {} });
	$node->append_conf(
		'postgresql.conf', join "\n",
		'log_statement = none',
		'restart_after_crash = on',
		'shared_buffers = 128MB',
		'max_connections = 50',
		'deadlock_timeout = 100ms',
		$options{preload} ? "shared_preload_libraries = 'asyncpool'" : (),

		# Version 1.0 would warn of a setting that it does not know.
		$options{install} ? () : 'asyncpool.require_preload = off',
		$options{conf} // ());
	$node->start;
	sql($node, 'CREATE EXTENSION asyncpool') if $options{extension} // 1;
	return $node;
}

# session(NODE, OPTIONS): a connection that stays open.
sub session
{
	my ($node, %options) = @_;

	return AsyncpoolTest::Session->new($node, %options);
}

# gate(NODE, OPTIONS): a closed gate, for jobs of that database.
sub gate
{
	my ($node, %options) = @_;

	return AsyncpoolTest::Gate->new(session($node, %options));
}

sub _session_of
{
	my ($target, %options) = @_;

	return $target->isa('AsyncpoolTest::Session')
	  ? $target
	  : session($target, %options);
}

# sql(TARGET, SQL, OPTIONS): the output, as "psql -At" prints it.  Dies if a
# statement fails.
sub sql
{
	my ($target, $sql, %options) = @_;

	return _session_of($target, %options)->query($sql);
}

# sqlstate(TARGET, SQL, OPTIONS): the code of the first error, or 00000.
sub sqlstate
{
	my ($target, $sql, %options) = @_;

	return _session_of($target, %options)->attempt($sql)->{sqlstate};
}

# literal(TEXT): as an SQL string constant.
sub literal
{
	my ($text) = @_;

	return "'" . ($text =~ s/'/''/gr) . "'";
}

# The first true value that the code returns, or undef if none comes within
# PG_TEST_TIMEOUT_DEFAULT.
sub _poll
{
	my ($condition) = @_;
	my $deadline = clock_gettime(CLOCK_MONOTONIC) +
	  $PostgreSQL::Test::Utils::timeout_default;
	my $pause = 1000;

	while (clock_gettime(CLOCK_MONOTONIC) < $deadline)
	{
		my $value = $condition->();

		return $value if $value;
		usleep($pause);
		$pause *= 2 if $pause < 50_000;
	}
	return;
}

my %comparisons = (
	'eq' => sub { $_[0] eq $_[1] },
	'ne' => sub { $_[0] ne $_[1] },
	'=~' => sub { $_[0] =~ $_[1] },
	'<' => sub { looks_like_number($_[0]) && $_[0] < $_[1] },
	'<=' => sub { looks_like_number($_[0]) && $_[0] <= $_[1] },
	'>' => sub { looks_like_number($_[0]) && $_[0] > $_[1] },
	'>=' => sub { looks_like_number($_[0]) && $_[0] >= $_[1] });

# eventually(CODE, OPERATOR, EXPECTED, NAME): a test.  Calls the code until its
# value compares so, or the time is up, and reports on the last value as
# cmp_ok() does.  If the code dies, the test fails at once.
sub eventually
{
	my ($probe, $operator, $expected, $name) = @_;
	my $holds = $comparisons{$operator} or croak "unknown operator $operator";
	my $found;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	eval {
		_poll(sub { $holds->($found = $probe->(), $expected) });
		1;
	} or return is("died: $@", "$operator $expected", $name);

	# cmp_ok() would take the empty output of a NULL for zero.
	return is($found, "a number $operator $expected", $name)
	  if $operator =~ /[<>]/ && !looks_like_number($found);
	return cmp_ok($found, $operator, $expected, $name);
}

# becomes_cmp(TARGET, SQL, OPERATOR, EXPECTED, NAME, OPTIONS): the same test, of
# what a query prints.
sub becomes_cmp
{
	my ($target, $sql, $operator, $expected, $name, %options) = @_;
	my $session = _session_of($target, %options);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return eventually(sub { $session->query($sql) }, $operator, $expected, $name)
	  || diag("       query: $sql");
}

# becomes(TARGET, SQL, EXPECTED, NAME, OPTIONS): a test that the query comes to
# print that, reported as is() does.
sub becomes
{
	my ($target, $sql, @rest) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return becomes_cmp($target, $sql, 'eq', @rest);
}

# gets_logged(NODE, POSITION, PATTERN, NAME): a test that the server's log, from
# that position on, comes to match.
sub gets_logged
{
	my ($node, $position, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return eventually(
		sub { PostgreSQL::Test::Utils::slurp_file($node->logfile, $position) },
		'=~', $pattern, $name);
}

# poll_until(WHAT, CODE): the first true value that the code returns.  Dies if
# none comes in time.
sub poll_until
{
	my ($what, $condition) = @_;

	return _poll($condition)
	  || croak 'timed out waiting for ' . (ref $what ? $what->() : $what);
}

# poll_sql(TARGET, SQL, EXPECTED = 't', OPTIONS): until the query prints that.
sub poll_sql
{
	my ($target, $sql, $expected, %options) = @_;
	my $session = _session_of($target, %options);
	my $output;

	$expected //= 't';
	return poll_until(
		sub { "\"$expected\", not \"$output\", from: $sql" },
		sub { ($output = $session->query($sql)) eq $expected });
}

# await_status(TARGET, ID, STATUS, OPTIONS)
sub await_status
{
	my ($target, $id, $status, %options) = @_;

	return poll_sql($target, "SELECT asyncpool.status($id)", $status,
		%options);
}

# await_blocked(TARGET, PID): until that process sleeps in the middle of a
# statement, on a lock or inside an extension.
sub await_blocked
{
	my ($target, $pid) = @_;

	return poll_sql(
		$target, qq{
		SELECT state = 'active' AND wait_event_type IN ('Lock', 'Extension')
		FROM pg_stat_activity WHERE pid = $pid});
}

1;
