# complete() settles a large prepared transaction that it has waited for, and
# still has room in its own log.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $s) = job_node('main', conf => 'max_prepared_transactions = 1');

my $id = sql($s, "SELECT enqueue('work')");
my $token = sql($s, "SELECT token FROM claim('{work}', lease => '1h')");
sql(
	$s, qq{
	BEGIN;
	SELECT complete(${token}::bigint);
	SELECT count(enqueue('other')) FROM generate_series(1, 2000);
	PREPARE TRANSACTION 'p'});

my $waiter = session($node);
$waiter->start("SELECT complete(${token}::bigint)");
becomes($s,
	"SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'",
	1, 'a second complete() waits');
sql($s, "ROLLBACK PREPARED 'p'");
becomes($s, "SELECT status FROM jobs WHERE id = $id",
	'ok', 'and completes the job after the rollback');

done_testing();
