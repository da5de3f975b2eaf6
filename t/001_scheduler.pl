# The scheduler under concurrency: joins, removal, cancellation and a full
# queue.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main');
my $other = session($node);
my $gate = gate($node);

# Run a script in several sessions at once.
sub clients
{
	my ($name, $options, $script) = @_;

	return $node->pgbench("--no-vacuum $options",
		0, [], [], $name, { $name =~ s/\W/_/gr => $script });
}

sub tally
{
	return sql($s,
		'WITH t AS (DELETE FROM sink RETURNING v) SELECT count(*), count(DISTINCT v) FROM t'
	);
}

sql(
	$s, q{
	SELECT count(schedule('SELECT put($1)', n::text,
		depends_on => ARRAY[schedule('SELECT 1'), schedule('SELECT 2')]))
	FROM generate_series(1, 10000) n;
	SELECT drain()});
is(tally(), '10000|10000', 'each join of two parents runs once');

clients(
	'children are added as their parents commit',
	'--client=2 --transactions=2000', q{
	SELECT schedule('SELECT 1') AS parent \gset
	SELECT schedule('SELECT put(current_job()::text)', depends_on => ARRAY[:parent]);
	SELECT spawn('SELECT put(current_job()::text)', depends_on => ARRAY[spawn('SELECT 1')]);
});
sql($s, 'SELECT drain()');
is(tally(), '8000|8000', 'and each runs once');

# A task with a running job and its dependents, and one more outside it.
my $running =
  schedule($s, $gate->command . "; SELECT put('root')", "task => 't'");
$gate->await;
sql(
	$s, qq{
	SELECT schedule('SELECT put(''inside'')', task => 't', depends_on => '{$running}')
	FROM generate_series(1, 100)});
my $outside =
  schedule($s, "SELECT put('outside')", "depends_on => '{$running}'");
$other->start("SELECT remove(task('t'))");
await_blocked($s, $other->pid);
$gate->release;
is($other->output, 101, 'remove() returns once the running job has ended');
is(outcome($s, $outside), 'ok', 'the dependent in another task runs');
is(traces($s), 'root outside', 'those in the task never start');
is(sql($s, "SELECT count(*) FROM jobs WHERE task = 't'"),
	0, 'the task is forgotten');

# Only "doomed" jobs are ever canceled, at any stage of their lives.
sql($s, 'CREATE TABLE tried (id bigint, canceled integer)');
clients(
	'jobs are submitted and canceled in a tight loop',
	'--client=4 --transactions=300', q{
	\set pause random(0, 1500)
	SELECT schedule('SELECT pg_sleep(0.0005); SELECT put(current_job()::text)', name => 'doomed') AS a,
		spawn('SELECT put(current_job()::text)', name => 'doomed') AS b,
		schedule('SELECT put(current_job()::text)', name => 'bystander') \gset
	\sleep :pause us
	INSERT INTO tried VALUES (:b, cancel(:b)), (:a, cancel(:a));
});
sql($s, 'SELECT drain()');
is( sql(
		$s, q{
		SELECT status, count(*) FROM jobs WHERE name = 'bystander' GROUP BY 1}),
	'ok|1200',
	'a cancel never hits another job');
is( sql(
		$s, q{
		SELECT id, canceled, status(id), effects
		FROM tried LEFT JOIN (SELECT v::bigint AS id, count(*) AS effects FROM sink GROUP BY 1) e USING (id)
		WHERE (canceled, status(id), coalesce(effects, 0)) NOT IN ((1, 'canceled', 0), (0, 'ok', 1))}
	),
	'',
	'the count, the status and the effect of each job agree');
is( sql(
		$s, q{
		SELECT queue_depth, jobs_submitted - jobs_succeeded - jobs_canceled FROM stat_pools}
	),
	'0|0',
	'each reached one final state');
tally();

# One busy worker and a full queue.
sql($s, "SELECT create_pool('tiny', max_workers => 1, queue_capacity => 2)");
$gate->hold;
schedule($s, $gate->command, "pool => 'tiny'") for 1, 2;
$gate->await;
for my $function (qw(schedule spawn))
{
	my $call = "$function('SELECT 1', pool => 'tiny'";

	is(sql($s, "SELECT try_$call)"), '', "try_$function() returns NULL");
	is( sql(
			$s, qq{
			SELECT try_$call, max_wait => '100ms'),
				clock_timestamp() - statement_timestamp() >= '100ms'}),
		'|t',
		'with max_wait, after that long');
	is(sqlstate($s, "SELECT $call, max_wait => '10ms')"),
		'53400', "$function() raises an error when max_wait runs out");
}
is( sqlstate(
		$s, q{SELECT schedule_graph('[{"command": "SELECT"}]', pool => 'tiny', max_wait => '10ms')}
	),
	'53400',
	'so does schedule_graph()');
is(sql($s, "SELECT jobs_rejected FROM stat_pools WHERE pool = 'tiny'"),
	7, 'all are counted as rejected');

$other->start(q{SELECT schedule('SELECT put(''grown'')', pool => 'tiny')});
await_blocked($s, $other->pid);
sql($s, "SELECT alter_pool('tiny', queue_capacity => 3)");
like($other->output, qr/^\d+$/, 'a larger queue lets a submitter in');

$other->start(q{SELECT schedule('SELECT put(''waited'')', pool => 'tiny')});
await_blocked($s, $other->pid);
$gate->release;
is(outcome($s, $other->output), 'ok', 'so does a job that ends');
is(traces($s), 'grown waited', 'both jobs ran');

clients(
	'many submitters share a queue of three',
	'--client=4 --transactions=250', q{
	SELECT schedule('SELECT put(current_job()::text)', pool => 'tiny');
	SELECT 1 / (queue_depth <= 3)::integer FROM stat_pools WHERE pool = 'tiny';
});
sql($s, "SELECT drain('tiny')");
is(tally(), '1000|1000', 'and none is lost');

for my $function (qw(schedule spawn))
{
	clients(
		"clients $function one job each and disconnect",
		'--connect --client=2 --transactions=500',
		"SELECT $function('SELECT put(current_job()::text)')");
	sql($s, 'SELECT drain()');
	is(tally(), '1000|1000', 'every job runs');
}

done_testing();
