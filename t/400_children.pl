# wait_for_children: who is a child, how the parent ends, and what passes down.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql($s, <<'SQL');
SELECT asyncpool.create_pool('later');
CREATE TABLE log (what text);
CREATE TABLE broken (what text);
CREATE FUNCTION work(w text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF w IN (SELECT what FROM broken) THEN
		RAISE division_by_zero USING MESSAGE = w || ' is broken';
	END IF;
	INSERT INTO log VALUES (w);
END $$;
CREATE FUNCTION child(w text, pool text = NULL, run_if text = NULL) RETURNS bigint LANGUAGE sql AS
	$$SELECT asyncpool.schedule(format('SELECT work(%L)', w), name => w, pool => pool, run_if => run_if)$$;
CREATE FUNCTION job(n text) RETURNS bigint LANGUAGE sql AS
	$$SELECT max(id) FROM asyncpool.jobs WHERE name = n$$;
CREATE FUNCTION chain(n int) RETURNS bigint LANGUAGE sql AS
	$$SELECT asyncpool.schedule('SELECT chain($1)', n - 1, name => 'link') WHERE n > 0$$;
SQL

sub parent
{
	my ($name, $command, $more) = @_;

	return sql($s,
			"SELECT asyncpool.schedule("
		  . literal($command)
		  . ", name => '$name', wait_for_children => true"
		  . ($more ? ", $more)" : ')'));
}

sub statuses
{
	return 'SELECT ' . join ', ', map { "(SELECT status FROM asyncpool.jobs WHERE id = job('$_'))" } @_;
}

sub times_run
{
	return sql($s,
		'SELECT ' . join ', ',
		map { "(SELECT count(*) FROM log WHERE what = '$_')" } @_);
}

# A parent waits, across a restart, without its serial key.
sql($s, q{SELECT asyncpool.stop('later')});
my $id = parent('p', q{SELECT work('p'), child('a', 'later') * 0 + 42 AS answer},
	q{serial_key => 'k'});
sql($s, "SELECT asyncpool.schedule('SELECT 1', name => 'after', depends_on => ARRAY[$id]),
	asyncpool.schedule('SELECT 1', name => 'next', serial_key => 'k')");
becomes($s, statuses(qw(p a after next)), 'waiting|ready|blocked|ok',
	'a parent waits for its child, and gives up its serial key');
is(sql($s, "SELECT wait_reason FROM asyncpool.jobs WHERE id = $id"),
	'children', 'it says why');
is(sql($s, "SELECT waiting FROM asyncpool.stat_pools WHERE pool = 'default'"),
	1, 'stat_pools counts it');
is(sql($s, "SELECT parent FROM asyncpool.jobs WHERE name = 'a'"),
	$id, 'the child names it');
sql($s, "SELECT asyncpool.prioritize(ARRAY[job('after')], 7)");
is(sql($s, "SELECT priority FROM asyncpool.jobs WHERE name = 'a'"),
	7, 'a priority passes down');
is(sql($s, "SELECT asyncpool.alter_job(job('a'), priority => 1)"), 1, 'a child can be altered');
is(sql($s, "SELECT priority FROM asyncpool.jobs WHERE name = 'a'"),
	7, "but not to below its parent's priority");

$node->restart;
$s = session($node);
is(sql($s, statuses(qw(p a after))),
	'waiting|ready|blocked', 'it still waits after a restart');
sql($s, q{SELECT asyncpool.start('later')});
becomes($s, statuses(qw(p a after)), 'ok|ok|ok', 'it ends with its child');
is(times_run(qw(p a)), '1|1', 'its work ran once');
is(sql($s, "SELECT asyncpool.result_json($id) -> 0 -> 'answer'"),
	42, 'its result is kept');

$id = parent('childless', 'SELECT 1');
becomes($s, statuses('childless'), 'ok', 'a parent may have no children');

$id = parent('root', 'SELECT chain(50)');
sql($s, 'SELECT asyncpool.drain()');
is( sql($s, "SELECT asyncpool.status($id), count(*) FROM asyncpool.jobs
		WHERE parent = $id AND status = 'ok'"),
	'ok|50', 'descendants at any depth are children, and drain() awaits the end');

# Failure and retry, two levels deep
sql($s, q{INSERT INTO broken VALUES ('bad')});
sql($s, <<'SQL');
SELECT asyncpool.schedule_graph($j$[
	{"name": "top", "wait_for_children": true, "command":
	 "SELECT work('top'), child('good'), asyncpool.schedule($$SELECT work('mid'), child('bad')$$, name => 'mid', wait_for_children => true)"},
	{"name": "publish", "command": "SELECT work('publish')", "depends_on": ["top"]},
	{"name": "page", "command": "SELECT work('page')", "depends_on": ["publish"], "run_if": "failed"}]$j$)
SQL
my $all = statuses(qw(top good mid bad publish page));
becomes($s, $all, 'failed|ok|failed|failed|canceled|ok',
	'a failure passes up');
like(
	sql($s, "SELECT error_code, error_message, error_detail FROM asyncpool.jobs WHERE name = 'mid'"),
	qr/^22012\|child job \d+ \("bad"\) failed\|bad is broken$/,
	'the parent names the child');

is(sql($s, "SELECT asyncpool.retry(job('top'))"),
	4, 'retry() revives the parents, the failed child and the dependent');
becomes($s, "SELECT count(*) FROM log WHERE what = 'page'",
	2, 'a second failure alerts again');
becomes($s, $all, 'failed|ok|failed|failed|canceled|ok', 'and ends the same');

$node->restart;
$s = session($node);
sql($s, 'DELETE FROM broken');
is(sql($s, "SELECT asyncpool.retry(job('bad'))"),
	4, 'retrying the child revives its ancestors');
becomes($s, $all, 'ok|ok|ok|ok|ok|skipped', 'the pipeline resumes');
is(times_run(qw(top good mid bad publish page)),
	'1|1|1|1|1|2', 'no committed work is repeated');

# Cancel
sql($s, q{SELECT asyncpool.stop('later')});
sql($s, 'CREATE TABLE pause AS SELECT 600 AS seconds');
$id = parent(
	'c', q{SELECT work('c'), child('queued', 'later'), child('cleanup', 'later', 'always'),
	asyncpool.schedule('SELECT pg_sleep(seconds) FROM pause', name => 'busy')});
$all = statuses(qw(c queued busy cleanup));
becomes($s, $all, 'waiting|ready|running|ready', 'children are under way');
sql($s, "BEGIN; SELECT asyncpool.cancel($id); ROLLBACK");
is(sql($s, $all), 'waiting|ready|running|ready',
	'a cancel that is rolled back does nothing');
sql($s, "SELECT asyncpool.cancel($id)");
becomes($s, $all, 'canceled|canceled|canceled|ready',
	'cancel() passes down, sparing run_if jobs');
sql($s, "UPDATE pause SET seconds = 0; SELECT asyncpool.start('later')");
sql($s, "SELECT asyncpool.retry($id)");
becomes($s, $all, 'ok|ok|ok|ok', 'retry() undoes it');
is(times_run(qw(c queued cleanup)), '1|1|1', 'and nothing ran twice');

# Jobs that are no children
sql($s, <<'SQL');
SELECT asyncpool.stop('later');
CREATE TABLE watched (n int);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
	$$BEGIN PERFORM child('audit', 'later'); RETURN NULL; END$$;
CREATE TRIGGER audit AFTER INSERT ON watched EXECUTE FUNCTION audit();
SQL
parent(
	'free', q{INSERT INTO watched VALUES (1);
	SELECT asyncpool.schedule('SELECT 1', name => 'sequel', depends_on => ARRAY[job('free')])},
	q{task => 'nightly'});
becomes($s, statuses(qw(free audit sequel)),
	'ok|ready|ok', "a trigger's job and a dependent are not waited for");
is( sql($s, "SELECT name, parent, task FROM asyncpool.jobs
		WHERE name IN ('audit', 'sequel') ORDER BY name"),
	"audit||\nsequel||nightly", "a trigger's job joins no task");

sql($s, <<'SQL');
SELECT asyncpool.schedule_graph($j$[
	{"name": "loop", "wait_for_children": true, "command":
	 "SELECT asyncpool.schedule('SELECT 1', depends_on => ARRAY[job('loop3')])"},
	{"name": "loop2", "command": "SELECT 1", "depends_on": ["loop"]},
	{"name": "loop3", "command": "SELECT 1", "depends_on": ["loop2"]}]$j$)
SQL
becomes($s, "SELECT error_code FROM asyncpool.jobs WHERE name = 'loop'",
	'42P19', 'a child may not close a cycle');

done_testing();
