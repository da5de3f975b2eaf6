# A run is everything that joins it: the view tasks, and the functions that take
# a task in place of ids.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', preload => 1);

sub run_of
{
	my ($task) = @_;

	return "SELECT status, jobs, pending, succeeded, failed, canceled FROM tasks WHERE task = '$task'";
}

sql(
	$s, q{
	CREATE TABLE mended (n int);
	CREATE FUNCTION again(n int) RETURNS void LANGUAGE sql AS $$
		SELECT asyncpool.schedule(format('SELECT public.again(%s)', n - 1)) WHERE n <> 0 $$});

# Small runs are counted on demand, and large ones are kept in memory.
for my $size (3, 200)
{
	my $task = "size$size";
	my $all = $size + 2;

	sql($s, "TRUNCATE mended; BEGIN; SELECT schedule('SELECT 1', task => '$task') FROM generate_series(1, $size)");
	is(sql($s, run_of($task)), "running|$size|$size|0|0|0", "$task: our own new jobs count");
	is(sql(session($node), run_of($task)), '', "$task: those of others do not");
	is(sqlstate($s, "SAVEPOINT s; SELECT wait(task => '$task')"), '55000', "$task: they cannot be awaited");
	sql($s, 'ROLLBACK TO s; COMMIT');
	my $bad = schedule($s, 'SELECT 1 / count(*) FROM public.mended', "task => '$task'");
	my $victim = schedule($s, 'SELECT 1', "task => '$task'", "depends_on => '{$bad}'");
	is(sqlstate($s, "SELECT wait(task => '$task')"), '22012', "$task: wait() raises the failure");
	sql($s, "BEGIN; SELECT schedule('SELECT 1', task => '$task'); ROLLBACK");
	is(sql($s, run_of($task)), "failed|$all|0|$size|1|1", "$task: failed");

	$node->stop('immediate');
	$node->start;
	$s = session($node);
	is(sql($s, run_of($task)), "failed|$all|0|$size|1|1", "$task: the same after a crash");

	sql($s, 'INSERT INTO mended VALUES (1)');
	is(sql($s, "SELECT retry(task => '$task')"), 2, "$task: retry() takes the whole run");
	sql($s, "CALL watch(task => '$task', run => 1)");
	is(sql($s, run_of($task)), "ok|$all|0|$all|0|0", "$task: then it is ok");
	sql($s, "SELECT remove($bad), remove($victim)");
	is(sql($s, run_of($task)), "ok|$size|0|$size|0|0", "$task: removed jobs do not count");
}
is(sql($s, "SELECT string_agg(task, ',') FROM tasks"), 'size200,size3', 'each run is listed once');

schedule($s, 'SELECT public.again(100)', "task => 'chain'");
is(sql($s, "SELECT wait(task => 'chain')"), 't', 'wait() covers jobs that join');
is(sql($s, run_of('chain')), 'ok|101|0|101|0|0', 'all of them');

schedule($s, 'SELECT public.again(-1)', "task => 'loop'");
becomes($s, "SELECT jobs > 10 FROM tasks WHERE task = 'loop'", 't', 'a job resubmits itself');
is(sql($s, "SELECT wait(task => 'loop', timeout => '10ms')"), 'f', 'so a wait times out');
is(sql($s, "SELECT cancel(task => 'loop')"), 1, 'cancel() catches it');
is(sql($s, "SELECT status, pending + running FROM tasks WHERE task = 'loop'"), 'canceled|0', 'and ends the run');

my $late = schedule($s, 'SELECT 1', "task => 'alert'", "run_at => now() + '1 day'");
my $alert = schedule($s, 'SELECT 1', "task => 'alert'", "depends_on => '{$late}'", "run_if => 'always'");
is(sql($s, "SELECT cancel(task => 'alert', reason => 'wrong day')"), 1, 'cancel() spares run_if jobs');
is(sql($s, "SELECT wait($alert)"), 't', 'which then run');
is( sql($s, "SELECT error_code, error_message = format('job $late was canceled by role \"%s\": wrong day', current_user) FROM jobs WHERE id = $late"),
	'AP001|t', 'the error says who and why');

my $flaky = schedule($s, 'SELECT 1 / 0', 'max_attempts => 2', "retry_delay => '1h'");
becomes($s, "SELECT wait_reason FROM jobs WHERE id = $flaky", 'retry', 'a job has failed once');
sql($s, "SELECT cancel($flaky)");
is( sql($s, "SELECT error_detail FROM jobs WHERE id = $flaky"),
	'An earlier attempt failed with 22012: division by zero',
	'canceling it keeps that error');

my $slow = schedule($s, 'SELECT asyncpool.report_progress(1, 4); SELECT pg_sleep(600)', "task => 'slow'");
becomes($s, "SELECT progress, time_left > '0' FROM tasks WHERE task = 'slow'", '0.25|t', 'reported progress counts');
sql($s, "SELECT cancel($slow, 'too slow')");
like(sql($s, "SELECT error_message FROM jobs WHERE id = $slow"), qr/: too slow$/, 'a running job gets its reason too');

like(sql($s, "SELECT graph(task => 'alert')"), qr/^ *$late .*canceled.*\n *$alert .*ok/m, 'graph() draws a run');

sql(
	$s, q{
	SELECT schedule_graph(task => 'family', jobs => '[
		{"name": "parent", "wait_for_children": true,
		 "command": "SELECT asyncpool.report_progress(3, 4), asyncpool.schedule(''SELECT 1'', name => ''child'', run_at => ''3000-01-01'')"},
		{"name": "after", "command": "SELECT 1", "depends_on": ["parent"]}]')});
becomes($s, "SELECT status FROM jobs WHERE name = 'parent'", 'waiting', 'a parent waits');
is(sql($s, "SELECT progress FROM tasks WHERE task = 'family'"), 0.75, 'its report speaks for the run');
$node->restart;
$s = session($node);
is(sql($s, "SELECT jobs, progress FROM tasks WHERE task = 'family'"), '3|0.75', 'after a restart too');
like(sql($s, "SELECT graph(task => 'family')"), qr/\d  parent .*\n *\d+    child .*\n *\d+  after /, 'children are drawn under their parent');
like(sql($s, "SELECT graph(task => 'family', format => 'mermaid')"), qr/j\d+ -\.-> j\d+/, 'or with a dotted arrow');

sql($s, "CREATE ROLE leaver LOGIN; CREATE ROLE heir LOGIN; GRANT USAGE ON SCHEMA asyncpool TO leaver, heir; SET ROLE leaver");
schedule($s, 'SELECT 1', "task => 'left'", "run_at => now() + '1 day'");
sql($s, "RESET ROLE; SELECT reassign('leaver', 'heir'); SET ROLE heir");
is(sql($s, "SELECT owner, pending FROM tasks WHERE task = 'left'"), 'heir|1', 'a job that is reassigned changes runs');
is(sql($s, "SELECT cancel(task => 'left'); RESET ROLE"), 1, 'and is found in its new one');

for my $function (qw(wait cancel retry graph))
{
	is(sqlstate($s, "SELECT $function(task => 'none')"), '42704', "$function: no such task");
	is(sqlstate($s, "SELECT $function(task => 'loop', run => 2)"), '42704', "$function: no such run");
	is(sqlstate($s, "SELECT $function($_)"), '22023', "$function($_) is refused")
	  for ('', "'1', task => 'loop'", "'1', run => 1");
	like($s->attempt("SELECT $function('loop')")->{stderr},
		qr/HINT: +To name a task, write task => 'loop'\./, "$function: a task in place of ids");
}
is( sql($s, "SELECT wait(task => 'none', if_exists => true), cancel(task => 'none', if_exists => true), retry(task => 'none', if_exists => true)"),
	't|0|0', 'if_exists makes an unknown task empty');

done_testing();
