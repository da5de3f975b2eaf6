# Installs and drives the Node.js programs in peers/.
package Bench::NodePeers;

use strict;
use warnings;

use Exporter qw(import);
use File::Copy qw(copy);
use JSON::PP qw(decode_json);

use Bench::Measure qw(wal_position);
use Bench::Server qw(check_sink fresh_database);

our @EXPORT_OK = qw(
  @NODE_PEERS peer_label peer_database peer_submit_sql start_node while_working peer_drain);

our @NODE_PEERS = ('graphile-worker', 'pg-boss');

my $MANIFEST = "$ENV{BENCH_DIR}/peers/package.json";
my $FOLDER = "$ENV{WORK}/peers";

# How each library submits a job, in SQL; %s is the payload.
my $BOSS_INSERT = q{INSERT INTO pgboss.job (name, data) SELECT 'insert', %s};
my %SUBMIT = (
	'graphile-worker' => q{SELECT graphile_worker.add_job('insert', %s)},
	'pg-boss' => <<~"SQL");
		WITH job AS ($BOSS_INSERT)
		SELECT pg_notify('pgboss_' || left(encode(sha224('pgboss'), 'hex'), 24), 'insert')
		SQL
my %FILL = (
	'graphile-worker' => <<~'SQL',
		SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
			SELECT ('insert', json_build_object('n', i), NULL, NULL, NULL, NULL, NULL, NULL)
				::graphile_worker.job_spec
			FROM generate_series(1, %d) i))
		SQL
	'pg-boss' =>
	  sprintf($BOSS_INSERT, q{json_build_object('n', i) FROM generate_series(1, %d) i}));

sub peer_label
{
	my ($peer) = @_;

	open my $file, '<', $MANIFEST or die "$MANIFEST: $!\n";
	my $manifest = decode_json(join '', <$file>);
	close $file;
	return "$peer $manifest->{dependencies}{$peer}";
}

sub install
{
	return if -d "$FOLDER/node_modules";
	mkdir $FOLDER;
	copy($MANIFEST, $FOLDER) or die "$FOLDER: $!\n";
	system('npm', 'install', "--prefix=$FOLDER",
		qw(--silent --prefer-offline --ignore-scripts --no-audit --no-fund)) == 0
	  or die "could not install the peers with npm\n";
	return;
}

# Start a program of peers/, and return its output and its pid.
sub start_node
{
	my ($name, @arguments) = @_;

	install();
	local $ENV{NODE_PATH} = "$FOLDER/node_modules";
	local $ENV{PGDATABASE} = 'bench';
	local $ENV{PGOPTIONS} = '-c synchronous_commit=off';
	my $pid = open my $output, '-|', 'node', "$ENV{BENCH_DIR}/peers/$name.js", @arguments
	  or die "node: $!\n";
	return ($output, $pid);
}

# Start the peer's workers for so many jobs, run the action once they listen,
# and return the rate that they report.
sub while_working
{
	my ($peer, $jobs, $action) = @_;
	my ($output) = start_node($peer, $jobs);

	$action->() if defined <$output> && $action;
	my $rate = <$output>;
	close $output or die "$peer failed\n";
	return $rate + 0;
}

# A fresh database with the peer's schema, which it creates when it starts.
sub peer_database
{
	my ($peer) = @_;
	my $db = fresh_database();

	while_working($peer, 0);
	return $db;
}

sub peer_submit_sql
{
	my ($peer, $payload) = @_;

	return sprintf $SUBMIT{$peer}, $payload;
}

sub peer_drain
{
	my ($peer, $jobs) = @_;
	my $db = peer_database($peer);
	my $wal = wal_position($db);

	$db->do(sprintf $FILL{$peer}, $jobs);
	$db->do('ANALYZE');
	my $rate = while_working($peer, $jobs);
	$wal = wal_position($db) - $wal;

	check_sink($db, ($ENV{HANDLER} // '') eq 'nothing' ? 0 : $jobs);
	return { rate => $rate, wal => $wal / $jobs };
}

1;
