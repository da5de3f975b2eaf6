# Submitting to asyncpool, and timing how fast its default pool drains.
package Bench::Pool;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(max);

use Bench::Measure qw(seconds_for wal_position);
use Bench::Server qw(check_sink fresh_database new_session value);

our @EXPORT_OK = qw(
  $JOB $STAMP_JOB pool_database jobs_sql graph_sql drain pool_drain hold_snapshot
  sampled_drain);

# Commands as SQL literals.  The second records microseconds since its argument.
our $JOB = q{'INSERT INTO sink(n) VALUES ($1)'};
our $STAMP_JOB = q{'INSERT INTO sink(n) VALUES (micros() - $1)'};

my $memory = 'SELECT memory_bytes FROM asyncpool.stat_server';

# Install the extension in the given session's database, or in a fresh one.
sub pool_database
{
	my ($db) = @_;

	$db //= fresh_database();
	$db->do('SET LOCAL client_min_messages = error; CREATE EXTENSION asyncpool');
	return $db;
}

# A statement that schedules jobs i = 1 to $jobs, with these arguments.
sub jobs_sql
{
	my ($jobs, $arguments) = @_;

	$arguments //= "$JOB, i";
	return "SELECT count(asyncpool.schedule($arguments)) FROM generate_series(1, $jobs) i";
}

# An expression for a graph of jobs i = 1 to $jobs; the query $parents gives
# the numbers of those that job i depends on.
sub graph_sql
{
	my ($jobs, $parents) = @_;

	return <<~"SQL";
		(SELECT jsonb_agg(jsonb_build_object(
			'name', i::text, 'command', $JOB, 'args', ARRAY[i],
			'depends_on', ARRAY(SELECT p::text FROM ($parents) AS parents(p))))
		 FROM generate_series(1, $jobs) i)
		SQL
}

sub drain
{
	my ($db) = @_;

	$db->do('SELECT asyncpool.drain()');
	return;
}

# Call $submit and drain the pool.  Return the seconds that both took, and the
# most shared memory that was seen in use meanwhile, in kB above the start.
sub sampled_drain
{
	my ($db, $submit) = @_;
	my @bytes = value($db, $memory);
	my $seconds = seconds_for(
		sub {
			$submit->();
			push @bytes, value($db, $memory)
			  until value($db, q{SELECT asyncpool.drain(timeout => '100ms')});
		});

	return ($seconds, (max(@bytes) - $bytes[0]) / 1024);
}

# While the session returned lives, no dead row can be removed.
sub hold_snapshot
{
	my $db = new_session();

	$db->do('BEGIN ISOLATION LEVEL REPEATABLE READ');
	$db->do('SELECT 1');
	return $db;
}

# Fill a stopped pool that has no workers yet, and time it from start() until
# drain() returns, when the jobs are on disk.  Options: setup and submit
# (statements), parents (see graph_sql), old_snapshot, and rows (how many the
# jobs leave, if not one each).
sub pool_drain
{
	my ($jobs, %options) = @_;
	my $db = pool_database();
	my $submit = $options{submit} // jobs_sql($jobs);
	my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';

	if ($options{parents})
	{
		my $graph = graph_sql($jobs, $options{parents});
		$submit = "SELECT count(*) FROM asyncpool.schedule_graph($graph)";
	}
	$db->do($options{setup}) if $options{setup};
	$db->do('SELECT asyncpool.stop(), setseed(0)');
	my $holder = $options{old_snapshot} && hold_snapshot();
	my ($wal, $xid, $idle_bytes) =
	  (wal_position($db), value($db, $next_xid), value($db, $memory));
	$db->do($submit);
	my $full_bytes = value($db, $memory);

	my $seconds = seconds_for(sub { $db->do('SELECT asyncpool.start()'); drain($db) });
	my %figures = (
		rate => $jobs / $seconds,
		memory => ($full_bytes - $idle_bytes) / $jobs,
		wal => (wal_position($db) - $wal) / $jobs,
		xids => (value($db, $next_xid) - $xid) / $jobs);

	$holder->disconnect if $holder;
	check_sink($db, $options{rows} // $jobs);
	return \%figures;
}

1;
