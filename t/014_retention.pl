# Finished jobs are pruned by age and by count.  The server's clock is moved,
# so that they age at once.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Clock;
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node(
	'main',
	preload => 1,
	conf => "asyncpool.history_retention = 1h\nasyncpool.history_max_jobs = 1000");
my $clock = AsyncpoolTest::Clock->new;

sub submit
{
	my ($task, $command, $count) = @_;

	return sql(
		$s, qq{
		SELECT count(schedule('$command', task => '$task')) FROM generate_series(1, $count);
		SELECT drain()});
}

sub kept
{
	my ($task) = @_;

	return "SELECT count(*) FROM jobs WHERE task = '$task'";
}

# By age.
my $parent = schedule($s, 'SELECT 42 AS n', "name => 'parent'");
my $child = schedule($s, "SELECT result_json(dependency('parent')) AS got",
	"depends_on => '{$parent}'", "run_at => now() + '3 hours'");
my $old = schedule($s, 'SELECT 1 / 0', "task => 'old'");
schedule($s, 'SELECT 1', "task => 'old'", "depends_on => '{$old}'");
submit('old', 'SELECT 1', 100);
$s = $clock->restart_later($node, 50 * 60);
submit('recent', 'SELECT 1', 100);
$s = $clock->restart_later($node, 20 * 60);

becomes($s, kept('old'), 0, 'jobs beyond history_retention go');
is(sqlstate($s, "SELECT status($old)"), '42704', 'their ids are unknown');
is(sqlstate($s, "SELECT task('old')"), '42704', 'and so is their task');
is(sql($s, kept('recent')), 100, 'younger ones stay');
is(job($s, $parent, 'status'), 'ok', 'as does the parent of an unfinished job');
is( sql($s, 'SELECT (SELECT count(*) FROM job), (SELECT count(*) FROM job_state)'),
	'102|101', 'the journal holds nothing else');

$s = $clock->restart_later($node, 2 * 3600);
is( sql($s, "SELECT result_json($child)"),
	'[{"got": [{"n": 42}]}]',
	'which runs after a restart and reads its parent\'s result');

# By count.
submit('failed', 'SELECT 1 / 0', 100);
submit('older', 'SELECT 1', 5000);
submit('newer', 'SELECT 1', 300);
$s = $clock->restart_later($node, 0);
submit('newer', 'SELECT 1', 1);
is(sql($s, kept('older')), 5000, 'no job under a minute old is pruned');

$s = $clock->restart_later($node, 120);
becomes_cmp($s, 'SELECT count(*) FROM jobs', '<=', 1200,
	'then the history shrinks to about history_max_jobs');
is(sql($s, kept('failed')), 100, 'failures outlast successes');
is(sql($s, kept('newer')), 301, 'and new successes old ones');
cmp_ok(sql($s, kept('older')), '>=', 300, 'little more goes than must');

# While the server runs, and with a changed setting.
$clock->jump(600);
sql($s, "ALTER SYSTEM SET asyncpool.history_retention = '5min'; SELECT pg_reload_conf()");
becomes($s, 'SELECT count(*) FROM jobs', 0, 'a shorter retention needs no restart');

# A job's age counts from its end, even if a restart came before its row.
my $root = schedule($s, 'SELECT 1 / 0');
outcome($s, $root);
my $locker = session($node);
sql($locker, 'BEGIN; LOCK job_state IN SHARE MODE');
my $first = schedule($s, 'SELECT 1', "depends_on => '{$root}'");
my $second = schedule($s, 'SELECT 1', "depends_on => '{$first}'");
my $ended = literal(sql($s, 'SELECT clock_timestamp()'));
$s = $clock->restart_later($node, 120, 'immediate');
is(job($s, $_, "status, finished_at BETWEEN submitted_at AND $ended"),
	'canceled|t', 'a cascade keeps its time through a restart')
  for $first, $second;

done_testing();
