# dedupe_key and serial_key under concurrency, termination and crash.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main');

# A trigger debounces a copy of each customer's version.  One transaction in
# ten rolls back.
sql(
	$s, q{
	CREATE TABLE customers AS SELECT id, 0 AS version FROM generate_series(1, 10) id;
	CREATE TABLE copies AS SELECT id, version FROM customers;
	CREATE FUNCTION debounce() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF schedule('UPDATE copies SET version = greatest(copies.version, c.version)
					 FROM customers c WHERE c.id = $1 AND copies.id = $1',
					NEW.id, dedupe_key => NEW.id::text) IS NULL THEN
			RAISE 'no id';
		END IF;
		RETURN NULL;
	END
	$$;
	CREATE TRIGGER debounce AFTER UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION debounce()}
);
for my $round (1 .. 10)
{
	$node->pgbench(
		'--no-vacuum --client=4 --transactions=100',
		0, [], [],
		"round $round of changes",
		{
			"debounce_$round" => q{
			\set id random(1, 10)
			\set fate random(1, 10)
			BEGIN;
			UPDATE customers SET version = version + 1 WHERE id = :id;
			\if :fate = 1
				ROLLBACK;
			\else
				COMMIT;
			\endif
		}
		});
	sql($s, 'SELECT drain()');
	is(sql($s, 'TABLE customers EXCEPT TABLE copies'),
		'', 'the last change is seen');
}
is(sql($s, "SELECT count(*) FROM jobs WHERE status <> 'ok'"), 0, 'no job failed');

# Each submitter takes the next number under a row lock, so numbers follow
# commits.  A job fails unless it comes right after the number before.
sql(
	$s, q{
	CREATE TABLE issued AS SELECT id, 0 AS n FROM generate_series(1, 3) id;
	CREATE TABLE served AS TABLE issued;
	CREATE PROCEDURE serve(key integer, number integer) LANGUAGE plpgsql AS $$
	BEGIN
		ASSERT pg_try_advisory_xact_lock(key), 'two at a time';
		UPDATE served SET n = number WHERE id = key AND n = number - 1;
		ASSERT FOUND, 'out of order';
	END
	$$;
	CREATE PROCEDURE issue(key integer) LANGUAGE sql AS $$
		UPDATE issued SET n = n + 1 WHERE id = key
		RETURNING schedule('CALL serve($1, $2)', ROW(id, n), serial_key => id::text, priority => n % 7);
		SELECT;
	$$});
sub issue
{
	my ($name) = @_;

	return $node->pgbench('--no-vacuum --client=4 --transactions=500',
		0, [], [], "numbers are issued $name",
		{ "issue_$name" => "\\set key random(1, 3)\nCALL issue(:key)" });
}
my $behind = 'TABLE issued EXCEPT TABLE served';
my $errors = 'SELECT DISTINCT error_message FROM jobs WHERE error_code IS NOT NULL';

issue('live');
sql($s, 'SELECT drain()');
is(sql($s, "$behind; $errors"), '', 'jobs of a key run one at a time, in order');

# Before a crash: a backlog, a pair whose ids and commits are in opposite
# orders, and a job to be matched.
sql($s, 'SELECT stop()');
issue('stopped');
my $early = session($node);
sql($early, 'BEGIN');
schedule($early, "SELECT put('second')", "serial_key => 'pair'");
schedule($s, "SELECT put('first')", "serial_key => 'pair'");
sql($early, 'COMMIT');
my $waiting = schedule($s, 'SELECT 1', "dedupe_key => 'kept'");

$node->stop('immediate');
$node->start;
$s = session($node);
is(schedule($s, 'SELECT 1', "dedupe_key => 'kept'"),
	$waiting, 'a dedupe_key survives a crash');
schedule($s, "SELECT put('third')", "serial_key => 'pair'");
sql($s, 'SELECT start(); SELECT drain()');
is(traces($s), 'first second third', 'so does the order of commits');
is(sql($s, "$behind; $errors"), '', 'of a whole backlog');

my $gate = gate($node);
my $id = schedule($s, $gate->command, "serial_key => 'cut'", "dedupe_key => 'cut'");
$gate->await;
my $next = schedule($s, 'SELECT 1', "serial_key => 'cut'", "dedupe_key => 'cut'");
isnt($next, $id, 'a running job is no match');
sql($s, "SELECT pg_terminate_backend(pid) FROM jobs WHERE id = $id");
is(outcome($s, $next), 'ok', 'a terminated worker frees its serial_key');
is(outcome($s, $id), 'failed AP002', 'and its job fails');

done_testing();
