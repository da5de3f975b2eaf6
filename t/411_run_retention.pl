# Retention keeps a run's counts, and what is needed to resume it.  The server's
# clock is moved, so that jobs age at once.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Clock;
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node(
	'main',
	preload => 1,
	conf => "asyncpool.history_retention = 1h\nasyncpool.history_max_jobs = 10");
my $clock = AsyncpoolTest::Clock->new;

sub submit
{
	my ($task, $command, $count) = @_;

	return sql(
		$s, qq{
		SELECT count(schedule('$command', task => $task)) FROM generate_series(1, $count);
		SELECT drain()});
}

sub kept { return "SELECT count(*) FROM jobs WHERE task = '$_[0]'"; }

sub run_of
{
	return "SELECT status, jobs, succeeded, failed, canceled FROM tasks WHERE task = '$_[0]'";
}

sql($s, 'CREATE TABLE mended (n int)');
my $input = schedule($s, 'SELECT 42');
submit("'paused'", 'SELECT 1', 100);
my $bad = schedule($s, 'SELECT 1 / count(*) FROM public.mended', "task => 'paused'");
schedule($s, 'SELECT 1', "task => 'paused'", "depends_on => '{$input, $bad}'");
my $late = schedule($s, 'SELECT 1', "task => 'paused'", "run_at => now() + '1 year'");
submit("'done'", 'SELECT 1', 20);
submit("'broken'", 'SELECT 1 / 0', 20);
schedule($s, 'SELECT 1', "task => 'tag'", "run_at => now() + '1 year'");
submit("'tag'", 'SELECT 1 / 0', 1100);
submit('NULL', 'SELECT 1 / 0', 100);

$s = $clock->restart_later($node, 120);
becomes($s, 'SELECT count(*) FROM jobs WHERE task IS NULL', 1, 'a flood evicts all but a needed dependency');
is(sql($s, kept('done')), 0, 'and the jobs of a run that is ok');
is(sql($s, run_of('done')), 'ok|20|20|0|0', 'whose counts stay');
is(sql($s, kept('broken')), 20, 'a failed run keeps its failures');
is(sql($s, kept('paused')), 3, 'so does an unfinished one');
is(sql($s, run_of('paused')), 'failed|103|100|1|1', 'with its counts');
is(sql($s, kept('tag')), 1001, 'but only so many');
is(sql($s, run_of('tag')), 'failed|1101|0|1100|0', 'though all are counted');

sql($s, q{SELECT schedule_graph('[{"name": "a", "command": "SELECT 1"}]', task => 'done'); SELECT drain()});
is(sql($s, "SELECT string_agg(run::text, ',') FROM tasks WHERE task = 'done'"), '1,2', 'no number is used again');

$s = $clock->restart_later($node, 2 * 3600);
becomes($s, "SELECT string_agg(task, ',') FROM tasks", 'paused,tag', 'runs that have ended expire');
is(sql($s, run_of('paused')), 'failed|103|100|1|1', 'the others are counted again after a restart');
sql($s, "INSERT INTO mended VALUES (1); SELECT remove($late)");
is(sql($s, "SELECT retry(task => 'paused')"), 2, 'and can be resumed');
is(sql($s, "SELECT wait(task => 'paused')"), 't', 'to their end');
is(sql($s, run_of('paused')), 'ok|102|102|0|0', 'with all their jobs counted');

sql($s, "SELECT cancel(task => 'tag')");
$s = $clock->restart_later($node, 2 * 3600);
becomes($s, 'SELECT (SELECT count(*) FROM job), (SELECT count(*) FROM run)', '0|0', 'in the end nothing is left');

done_testing();
