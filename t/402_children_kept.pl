# A parent's verdict survives retention and adoption, and a fan-in can be
# retried one failure at a time.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main', conf => "asyncpool.history_retention = '10min'");

sql($node, q{SELECT asyncpool.create_pool('later'), asyncpool.stop('later')});
my $parent = sql(
	$node, q{
	SELECT asyncpool.schedule($$SELECT
		asyncpool.schedule('SELECT 1', name => 'good'),
		asyncpool.schedule('SELECT 1 / 0', name => 'bad'),
		asyncpool.schedule('SELECT 1', name => 'last', pool => 'later')$$,
		name => 'parent', wait_for_children => true, total_timeout => '1 day')});
my $jobs =
  "SELECT string_agg(name || ' ' || status, ', ' ORDER BY id) FROM asyncpool.jobs";

becomes($node, $jobs, 'parent waiting, good ok, bad failed, last ready',
	'a parent waits for its last child, though one has failed');
sql($node,
	"UPDATE asyncpool.job_state SET finished_at = finished_at - interval '1h'");
$node->restart;
becomes($node, $jobs, 'parent waiting, bad failed, last ready',
	'retention spares the failed child');

my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dumped');
sql($node, 'CREATE DATABASE copy');
$node->command_ok([ 'pg_restore', '-d', 'copy', $dump ], 'restored');

my $copy = session($node, dbname => 'copy');
is(sql($copy, 'SELECT asyncpool.adopt()'), 2, 'two jobs are adopted');
is(sql($copy, $jobs), 'parent waiting, bad failed, last ready',
	'the parent waits again');
sql($copy, q{SELECT asyncpool.start('later')});
becomes($copy, "SELECT status, error_code FROM asyncpool.jobs WHERE id = $parent",
	'failed|22012', 'and fails for the child that failed in the original');

sql($copy, "SELECT asyncpool.remove(id) FROM asyncpool.jobs WHERE name = 'bad'");
sql($copy, "SELECT asyncpool.retry($parent)");
becomes($copy, $jobs, 'parent ok, last ok', 'a removed child does not count');

sql(
	$node, q{
	CREATE TABLE divisor AS SELECT 0 AS n;
	CREATE TABLE part AS
	SELECT asyncpool.schedule('SELECT 1 / n FROM divisor') AS id FROM generate_series(1, 200);
	SELECT asyncpool.wait(array_agg(id), raise_error => false) FROM part;
	SELECT asyncpool.schedule('SELECT 1', name => 'whole', depends_on => array_agg(id)) FROM part;
	UPDATE divisor SET n = 1;
	SELECT asyncpool.stat_reset();
	SELECT format('SELECT asyncpool.retry(%s)', id) FROM part ORDER BY id DESC \gexec});
becomes($node, "SELECT status FROM asyncpool.jobs WHERE name = 'whole'",
	'ok', 'a fan-in runs once its last failure has been retried');
cmp_ok(
	sql($node, "SELECT jobs_retried - 200 FROM asyncpool.stat_pools WHERE pool = 'default'"),
	'<', 40, 'and was not revived for each of them');

done_testing();
