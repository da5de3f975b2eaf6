# A job's attempts, messages and parent follow it to a subscriber where its id
# is taken, through a dump of that, and through adoption.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Replication qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my $publisher = new_node('publisher', init => { allows_streaming => 'logical' });
my $subscriber = new_node('subscriber', conf => "max_worker_processes = 20\nwal_retrieve_retry_interval = 50ms");

sub fail_twice
{
	my ($node, $name) = @_;
	my $id = sql(
		$node, qq{SELECT asyncpool.schedule(
			'DO \$\$ BEGIN RAISE NOTICE ''$name''; RAISE ''$name''; END \$\$',
			name => '$name', max_attempts => 2, retry_delay => '0')});

	sql($node, "SELECT asyncpool.wait($id, raise_error => false)");
	return $id;
}

# A line for each job with attempts: its name, their errors and its messages.
sub histories
{
	return sql(
		shift, q{
		SELECT name, string_agg(a.attempt || ' ' || a.error_message || ' ' || m.message, ', ' ORDER BY a.attempt)
		FROM asyncpool.jobs j
		JOIN asyncpool.job_attempts a ON a.job_id = j.id
		JOIN asyncpool.job_messages m USING (job_id, attempt)
		GROUP BY name ORDER BY name}, @_);
}

sub expected { return join "\n", map { "$_|1 $_ $_, 2 $_ $_" } @_; }

# Ids 1 to 4 are taken on the subscriber.
fail_twice($subscriber, "s$_") for 1 .. 4;
fail_twice($publisher, 'p1');
subscribe($subscriber, $publisher);
fail_twice($publisher, 'p2');
my $removed = fail_twice($publisher, 'p3');

# The parent is displaced, and its child is not.
sql(
	$publisher, q{
	SELECT asyncpool.schedule($$SELECT asyncpool.schedule('SELECT 1', name => 'child')$$,
		name => 'parent', wait_for_children => true) AS id \gset
	SELECT asyncpool.wait(:id)});
is(catch_up($subscriber, $publisher), '', 'attempts are copied and streamed');
is(histories($subscriber), expected(qw(p1 p2 p3 s1 s2 s3 s4)), 'each job has its own');

sql($publisher, "SELECT asyncpool.remove($removed)");
poll_sql($publisher, 'SELECT count(*) FROM asyncpool.job_attempt WHERE job_id = ' . $removed, 0);
is(catch_up($subscriber, $publisher), '', 'the publisher prunes a job');
is(sql($subscriber, "SELECT job_id, count(*) FROM asyncpool.job_attempt WHERE abs(job_id) = $removed GROUP BY 1"),
	"$removed|2", 'which takes its attempts, and leaves those of the job with its id');

$subscriber->command_ok([ 'pg_dump', '--no-subscriptions', '-f', $dump, 'postgres' ], 'a dump');
sql($subscriber, 'CREATE DATABASE copy');
sql($subscriber, "\\i $dump", dbname => 'copy');
sql($subscriber, 'SELECT asyncpool.adopt()', dbname => 'copy');
is(histories($subscriber, dbname => 'copy'), expected(qw(p1 p2 s1 s2 s3 s4)),
	'attempts follow their jobs to new ids');
is( sql(
		$subscriber, q{
		SELECT c.name, p.name, 0 < p.id AND p.id < c.id
		FROM asyncpool.jobs c JOIN asyncpool.jobs p ON p.id = c.parent}, dbname => 'copy'),
	'child|parent|t',
	'and so does a child');

# The guard lets nobody truncate the journal unless it is turned off.
sub truncate_publisher
{
	my @tables = map { "asyncpool.$_" } @_;

	sql($publisher,
		join ';', 'BEGIN', (map { "ALTER TABLE $_ DISABLE TRIGGER guard" } @tables),
		'TRUNCATE ' . join(', ', @tables), 'COMMIT');
	return is(catch_up($subscriber, $publisher), '', "the publisher truncates @_");
}

truncate_publisher(qw(job job_state job_attempt));
is(histories($subscriber), expected(qw(s1 s2 s3 s4)), "which spares the subscriber's attempts");
is(sql($subscriber, 'SELECT count(*) FROM asyncpool.job_attempt'), 8, 'and no others');

# Both sides prune a job of an unfinished run, and so count it in table run.
my $runs = 'SELECT task, succeeded FROM asyncpool.run ORDER BY task';
for my $node ($subscriber, $publisher)
{
	my $task = $node->name;

	sql(
		$node, qq{
		SELECT asyncpool.schedule('SELECT 1', task => '$task', run_at => now() + delay)
		FROM unnest('{0,1 day}'::interval[]) delay;
		ALTER SYSTEM SET asyncpool.history_retention = '1s';
		SELECT pg_reload_conf()});
	poll_sql($node, "SELECT count(*) FROM asyncpool.run WHERE task = '$task'", 1);
}
is(catch_up($subscriber, $publisher), '', 'both sides prune');
is(sql($subscriber, $runs), "publisher|1\nsubscriber|1", 'the counts of runs are replicated');
truncate_publisher('run');
is(sql($subscriber, $runs), 'subscriber|1', "which spares the subscriber's own");

done_testing();
