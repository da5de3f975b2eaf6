# The cache of statements hears of other sessions' changes in the middle of a
# command, and keeps to its size.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

# Autovacuum would empty the cache now and then.
my ($node, $s) = job_node('main', conf => 'autovacuum = off');
sql(
	$s, q{
	SELECT create_pool('one', min_workers => 1, max_workers => 1);
	CREATE SCHEMA first;
	CREATE TABLE shown AS SELECT 'old' AS v;
	SET search_path = first, public, asyncpool});

sub submit
{
	my ($command) = @_;

	return schedule($s, $command, "pool => 'one'");
}

sub value_of
{
	my ($id) = @_;

	return sql($s, "SELECT result_json($id) -> 0 ->> 'v'");
}

my $gate = gate($node);
my $command = $gate->command . '; TABLE shown';
$gate->release;
is(value_of(submit($command)), 'old', "run $_ finds the only table") for 1 .. 3;

$gate->hold;
my $id = submit($command);
$gate->await;
sql($s, q{CREATE TABLE first.shown AS SELECT 'new' AS v});
$gate->release;
is(value_of($id), 'new', 'a statement finds a table that was made during the one before it');

# Each command is run twice, which has it cached.
sql(
	$s, q{
	SELECT count(schedule(repeat(format('SELECT put(%L) WHERE false;', i / 2), 32), pool => 'one'))
	FROM generate_series(0, 199) i});
sql($s, q{SELECT drain('one')});
is(sql($s, q{SELECT count(*) FROM jobs WHERE status <> 'ok'}), 0, 'many long commands succeed');
cmp_ok(
	value_of(
		submit(q{SELECT count(*) AS v FROM pg_backend_memory_contexts WHERE name = 'CachedPlanSource'})),
	'<', 1000, 'and the worker keeps only so many of their plans');

done_testing();
