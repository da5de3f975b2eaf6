# Restores into databases that are in use, and dumps of those.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
my $node = new_node('main', extension => 0);

# A session of a new database, whose pool "paused" is stopped.
sub new_database
{
	my ($name) = @_;

	sql($node, "CREATE DATABASE $name");

	my $session = session($node, dbname => $name);

	create_ledger($session);
	sql(
		$session, q{
		CREATE EXTENSION asyncpool;
		SELECT asyncpool.create_pool('paused'), asyncpool.stop('paused')});
	return $session;
}

# The journal of one database, restored into another.  Returns the first error.
sub copy_journal
{
	my ($from, $target, @options) = @_;

	system_or_bail(
		'pg_dump', '--data-only', '--exclude-table=ledger', @options,
		'-f', "$folder/dump", '-d', $node->connstr($from));
	return sqlstate($target, "\\i $folder/dump");
}

sub adopt_and_run
{
	my ($session) = @_;

	sql(
		$session, q{
		SELECT asyncpool.adopt();
		SELECT asyncpool.start('paused');
		SELECT asyncpool.wait(array_agg(id), raise_error => false) FROM asyncpool.jobs});
	return marks($session);
}

# Both databases use the same ids, and each has a dependent of its first job.
my $first = new_database('first');
my $parent = schedule_mark($first, 'first parent', q{pool => 'paused'});
schedule_mark($first, 'first child', "depends_on => ARRAY[$parent]");

my $second = new_database('second');
my $failure = sql($second, q{SELECT asyncpool.schedule('SELECT 1 / 0')});
is($failure, $parent, 'the ids collide');
sql($second, "SELECT asyncpool.wait($failure, raise_error => false)");
schedule_mark($second, 'second alert', "depends_on => ARRAY[$failure]",
	q{run_if => 'failed', pool => 'paused'});
is(copy_journal('first', $second), '00000', 'a journal restores beside another');

my $third = new_database('third');
is(copy_journal('second', $third), '00000', 'and so do both together');
is( adopt_and_run($third),
	'first child first parent second alert',
	'in the copy of the copy, each unfinished job runs once, after its own dependency');

my $fourth = new_database('fourth');
copy_journal('third', $fourth, '--disable-triggers', '--exclude-table-data=asyncpool.job_state');
is(sqlstate($fourth, 'SELECT asyncpool.adopt()'),
	'55000', 'half a journal is noticed even if the restore disabled triggers');

is(copy_journal('first', $first), '23505', "a database's own jobs are not restored into it");
sql($first, "SELECT asyncpool.start('paused'); SELECT asyncpool.drain('paused'), asyncpool.drain()");
is(marks($first), 'first child first parent', 'and run once');

done_testing();
