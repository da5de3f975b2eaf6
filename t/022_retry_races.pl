# retry() against dependents that arrive meanwhile, and dependencies that have
# left the history.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main');
my $retrier = session($node);
my $serial = 0;

# A job that has failed, and would succeed if it were retried.
sub failed_once
{
	my (@arguments) = @_;
	my $sequence = 'tries_' . ++$serial;

	sql($s, "CREATE SEQUENCE $sequence MINVALUE 0");
	my $id = schedule($s, "SELECT 1 / nextval('$sequence')", @arguments);

	sql($s, "SELECT wait($id, raise_error => false)");
	return $id;
}

sub dependent
{
	my ($parent) = @_;

	return schedule($s, 'SELECT 1', "depends_on => '{$parent}'");
}

my %ends = (
	'COMMIT' => 'ok',
	'ROLLBACK' => 'canceled AP001',
	'SELECT cancel(ROOT); COMMIT' => 'canceled AP001');
for my $end (sort keys %ends)
{
	my $root = failed_once();
	my $victim = dependent($root);

	sql($retrier, "BEGIN; SELECT retry($root)");
	my %late = (
		'a dependent of the retried job' => dependent($root),
		'a dependent of its victim' => dependent($victim),
		'a spawned dependent' => spawn($s, 'SELECT 1', "depends_on => '{$root}'"));

	is(job($s, $late{$_}, 'status, wait_reason'), 'blocked|held', "$_ waits")
	  for sort keys %late;
	sql($retrier, $end =~ s/ROOT/$root/r);
	is(outcome($s, $late{$_}), $ends{$end}, "$_, after $end") for sort keys %late;
}

my $root = failed_once();
sql($s, 'BEGIN');
my $child = dependent($root);
sql($retrier, "BEGIN; SELECT retry($root)");
sql($s, 'COMMIT');
sql($retrier, 'COMMIT');
is(outcome($s, $child), 'ok', 'a dependent submitted before the retry');

# Each of two transactions retries one of a job's two failed dependencies.
for my $first (0, 1)
{
	my @parents = (failed_once(), failed_once());
	my @sessions = ($retrier, session($node));

	$child = dependent(join ',', @parents);
	sql($sessions[$_], "BEGIN; SELECT retry($parents[$_])") for 0, 1;
	sql($sessions[$_], 'COMMIT') for $first, 1 - $first;
	is(outcome($s, $child), 'ok', "two retries, of which number $first commits first");
}

$root = failed_once();
sql($retrier, "BEGIN; SELECT retry($root)");
$child = dependent($root);
is(sqlstate($retrier, "SELECT wait($child)"),
	'55000', 'the retrier cannot wait for a job that waits for its commit');
sql($retrier, 'ROLLBACK');

# A handler of failures is retried when the failure is no longer on record.
for my $restart (0, 1)
{
	$root = failed_once();
	my $handler = failed_once("depends_on => '{$root}'", "run_if => 'failed'");

	sql($s, "SELECT remove($root)");
	poll_sql($s, "SELECT count(*) FROM asyncpool.job WHERE id = $root", 0);
	sql($s, 'SELECT stop()');
	is(sql($s, "SELECT retry($handler)"), 1, 'a handler can be retried');
	if ($restart)
	{
		$node->restart;
		$s = session($node);
	}
	sql($s, 'SELECT start()');
	is(outcome($s, $handler), 'ok', $restart ? 'also across a restart' : 'and runs');
}

done_testing();
