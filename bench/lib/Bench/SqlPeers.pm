# The peers that run inside the server, and the ceiling.  All of them commit
# asynchronously.
package Bench::SqlPeers;

use strict;
use warnings;

use Exporter qw(import);

use Bench::Measure qw(seconds_for wal_position);
use Bench::Pool qw($JOB hold_snapshot);
use Bench::Server qw(asynchronous_session check_sink fresh_database load_sql send_query);

our @EXPORT_OK = qw(
  queue_database while_polling skip_locked_drain pgq_drain bare_loop dblink_database
  dblink_drain);

my $SESSIONS = 2;
my $LINKS = 16;

# Seconds for the statements, each in a session of its own, all at once.
sub seconds_together
{
	my @statements = @_;
	my @sessions = map { asynchronous_session() } @statements;

	return seconds_for(
		sub {
			send_query($sessions[$_], $statements[$_]) for keys @sessions;
			$_->pg_result for @sessions;
		});
}

sub queue_database
{
	my $db = fresh_database();

	load_sql($db, 'skip_locked');
	return $db;
}

# Return what the action does, with consumers polling the queue meanwhile.
sub while_polling
{
	my ($action) = @_;
	my @sessions = map { asynchronous_session() } 1 .. $SESSIONS;

	send_query($_, 'CALL consume(poll => true)') for @sessions;
	my $result = $action->();
	$_->pg_cancel for @sessions;
	return $result;
}

sub skip_locked_drain
{
	my ($jobs, %options) = @_;
	my $db = queue_database();
	my $holder = $options{old_snapshot} && hold_snapshot();
	my $wal = wal_position($db);

	$db->do("INSERT INTO queue (command, n) SELECT $JOB, generate_series(1, $jobs)");
	$db->do('VACUUM ANALYZE queue');
	my $seconds = seconds_together(('CALL consume(poll => false)') x $SESSIONS);
	$wal = wal_position($db) - $wal;

	$holder->disconnect if $holder;
	check_sink($db, $jobs);
	return { rate => $jobs / $seconds, wal => $wal / $jobs };
}

sub pgq_drain
{
	my ($jobs) = @_;
	my $db = fresh_database();

	load_sql($db, 'pgq');
	my $wal = wal_position($db);
	$db->do("CALL fill('q$_', $JOB, $_, $jobs, $SESSIONS)") for 1 .. $SESSIONS;
	$db->do('VACUUM ANALYZE');
	my $seconds = seconds_together(map { "CALL consume('q$_')" } 1 .. $SESSIONS);
	$wal = wal_position($db) - $wal;

	check_sink($db, $jobs);
	return { rate => $jobs / $seconds, wal => $wal / $jobs };
}

sub bare_loop
{
	my ($jobs) = @_;
	my $db = fresh_database();
	my $seconds = seconds_together(map { <<~"SQL" } 1 .. $SESSIONS);
		DO 'BEGIN
			FOR i IN $_ .. $jobs BY $SESSIONS LOOP
				INSERT INTO sink(n) VALUES (i);
				COMMIT;
			END LOOP;
		END'
		SQL

	check_sink($db, $jobs);
	return { rate => $jobs / $seconds };
}

# A session with open links named 1 to $links.
sub dblink_database
{
	my ($links) = @_;
	my $db = fresh_database();

	load_sql($db, 'dblink');
	$db->do("SELECT open_link(i::text) FROM generate_series(1, $links) i");
	return $db;
}

sub dblink_drain
{
	my ($jobs) = @_;
	my $db = dblink_database($LINKS);
	my $seconds = seconds_for(sub { $db->do("CALL send_inserts($jobs, $LINKS)") });

	check_sink($db, $jobs);
	return { rate => $jobs / $seconds };
}

1;
