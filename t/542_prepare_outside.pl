# PREPARE TRANSACTION after enqueue(), complete() and signal(), with and without
# a crash before the transaction ends.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $s) = job_node('main', conf => 'max_prepared_transactions = 2');

sub statuses
{
	my ($tag) = @_;

	return "SELECT string_agg(name || ' ' || status, ', ' ORDER BY name)
		FROM jobs WHERE task = '$tag'";
}

for my $event (qw(live crash))
{
	my ($yes, $no) = ("${event}_yes", "${event}_no");

	for my $tag ($yes, $no)
	{
		my $work = sql($s, "SELECT enqueue('$tag', name => 'done', task => '$tag')");

		sql(
			$s, qq{
			SELECT expect('$tag a', name => 'early', task => '$tag', depends_on => ARRAY[$work]);
			SELECT expect('$tag b', name => 'late', task => '$tag')});
		my $token = sql($s, "SELECT token FROM claim('{$tag}', lease => '1h')");
		sql(
			$s, qq{
			BEGIN;
			SELECT complete(${token}::bigint), signal('$tag a', '1'), signal('$tag b', '2');
			SELECT enqueue('$tag', name => 'new', task => '$tag');
			PREPARE TRANSACTION '$tag'});
	}
	if ($event eq 'crash')
	{
		$node->stop('immediate');
		$node->start;
		$s = session($node);
	}
	is(sql($s, "SELECT count(*) FROM claim('{$yes,$no}')"),
		0, "$event: nothing can be claimed meanwhile");

	sql($node, "COMMIT PREPARED '$yes'");
	sql($node, "ROLLBACK PREPARED '$no'");
	becomes($s, statuses($yes), 'done ok, early ok, late ok, new ready',
		"$event: COMMIT PREPARED does it all");
	becomes($s, statuses($no),
		'done ' . ($event eq 'live' ? 'running' : 'ready') . ', early blocked, late waiting',
		"$event: ROLLBACK PREPARED does none of it");
}

is(sqlstate($s, "BEGIN; SELECT claim('{live_yes}'); PREPARE TRANSACTION 'p'"),
	'0A000', 'a bare claim cannot be prepared');
sql($s, "BEGIN; SELECT complete(token) FROM claim('{live_yes}'); PREPARE TRANSACTION 'p'");
sql($s, "COMMIT PREPARED 'p'");
is(sql($s, statuses('live_yes')), 'done ok, early ok, late ok, new ok',
	'one that is completed can');

done_testing();
