# A signal that is kept outlasts a cancel and a retry of its job.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $s) = job_node('main');

for my $between ('', 'COMMIT; BEGIN;')
{
	my $name = $between ? 'two transactions' : 'one transaction';
	my $work = sql($s, "SELECT enqueue('work')");
	my $id = sql($s, "SELECT expect('$name', depends_on => ARRAY[$work])");

	sql(
		$s, qq{
		BEGIN;
		SELECT signal('$name', '7');
		SELECT cancel($id);
		$between
		SELECT retry($id);
		COMMIT});
	sql($s, "SELECT complete(token) FROM claim('{work}')");
	becomes($s, "SELECT status FROM jobs WHERE id = $id", 'ok', "$name: the job ends");
	is(sql($s, "SELECT result_json($id)"), '7', "$name: with the payload");
}

done_testing();
