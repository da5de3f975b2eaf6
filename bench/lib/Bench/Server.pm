# The throwaway server, its databases and sessions.
package Bench::Server;

use strict;
use warnings;

use DBD::Pg qw(:async);
use DBI;
use Exporter qw(import);

our @EXPORT_OK = qw(
  restart_server fresh_database add_database new_session asynchronous_session
  load_sql value send_query check_equal check_sink);

my $DATABASE = 'bench';
my $HANG_LIMIT = '3min';

sub pg_ctl
{
	my @arguments = @_;

	system("$ENV{BENCH_DIR}/../scripts/as-server-user",
		'pg_ctl', '--silent', @arguments) == 0
	  or die "pg_ctl @arguments failed\n";
	return;
}

# Settings that are not given go back to their defaults.
sub restart_server
{
	my %settings = @_;

	pg_ctl('stop', '--mode=fast');
	pg_ctl('start', "--log=$ENV{SERVER_LOG}",
		map { "--options=-c $_=$settings{$_}" } sort keys %settings);
	return;
}

sub new_session
{
	my ($database) = @_;
	my $db = DBI->connect('dbi:Pg:dbname=' . ($database // $DATABASE),
		undef, undef, { RaiseError => 1, PrintError => 0 });

	$db->do('SET client_min_messages = warning');
	$db->do("SET statement_timeout = '$HANG_LIMIT'");
	return $db;
}

# A session whose commits do not wait for the disk.
sub asynchronous_session
{
	my ($database) = @_;
	my $db = new_session($database);

	$db->do('SET synchronous_commit = off');
	return $db;
}

sub load_sql
{
	my ($db, $name) = @_;

	open my $file, '<', "$ENV{BENCH_DIR}/sql/$name.sql" or die "$name.sql: $!\n";
	my $sql = do { local $/ = undef; <$file> };
	close $file;
	$db->do($sql);
	return;
}

sub add_database
{
	my ($name) = @_;

	new_session('postgres')->do("CREATE DATABASE $name");
	my $db = new_session($name);
	load_sql($db, 'common');
	return $db;
}

# Replace all earlier databases with a new one, so that a measurement inherits
# no rows, workers or vacuum debt.  Dropping a database also makes a checkpoint.
sub fresh_database
{
	my $admin = new_session('postgres');
	my $old = $admin->selectcol_arrayref(
		"SELECT datname FROM pg_database WHERE datname ^@ '$DATABASE'");

	$admin->do("DROP DATABASE $_ WITH (FORCE)") for @$old;
	return add_database($DATABASE);
}

sub value
{
	my ($db, $sql) = @_;

	return scalar $db->selectrow_array($sql);
}

# Start a statement; the session's pg_result method waits for it.
sub send_query
{
	my ($db, $sql) = @_;

	$db->do($sql, { pg_async => PG_ASYNC });
	return;
}

sub check_equal
{
	my ($what, $got, $expected) = @_;

	die "$what: expected $expected, got $got\n" if $got != $expected;
	return;
}

# The jobs numbered 1 to $jobs must each have left their number, once.
sub check_sink
{
	my ($db, $jobs) = @_;
	my ($rows, $sum) = $db->selectrow_array('SELECT count(*), coalesce(sum(n), 0) FROM sink');

	check_equal('rows in sink', $rows, $jobs);
	check_equal('sum of sink', $sum, $jobs * ($jobs + 1) / 2);
	return;
}

1;
