# A finished job is kept past its retention, and across a restart, for a child
# that has yet to run.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main', conf => "asyncpool.history_retention = '10min'");

my ($parent, $unneeded, $child) = split /\n/, sql(
	$node, q{
	SELECT asyncpool.create_pool('later');
	SELECT asyncpool.stop('later');
	SELECT asyncpool.schedule('SELECT 42 AS answer', name => 'parent') AS parent,
		asyncpool.schedule('SELECT 1') AS unneeded \gset
	SELECT asyncpool.schedule(
		$$SELECT asyncpool.result_json(asyncpool.dependency('parent')) AS inherited$$,
		depends_on => ARRAY[:parent], pool => 'later') AS child \gset
	SELECT asyncpool.wait(ARRAY[:parent, :unneeded]) \gset
	SELECT unnest(ARRAY[:parent, :unneeded, :child])}) =~ s/\A\n+//r;

# An hour passes.
sql(
	$node, q{
	UPDATE asyncpool.job SET submitted_at = submitted_at - interval '1h';
	UPDATE asyncpool.job_state
	SET started_at = started_at - interval '1h', finished_at = finished_at - interval '1h'}
);

$node->restart;
becomes($node, "SELECT count(*) FROM asyncpool.jobs WHERE id = $unneeded",
	0, 'a job that nobody needs is pruned');
is(sql($node, "SELECT asyncpool.status($parent)"),
	'ok', 'a parent of the same age is kept');

$node->restart;
sql($node, q{SELECT asyncpool.start('later')});
is( sql($node, "SELECT asyncpool.result_json($child)"),
	'[{"inherited": [{"answer": 42}]}]',
	'the child runs and reads its result');

done_testing();
