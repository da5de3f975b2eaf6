# A run is counted alike on a primary, on its standby, and after a promotion.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server qw(new_standby);
use Test::More;

my ($primary, $s) = job_node('primary', conf => "wal_level = replica\nmax_wal_senders = 4");
my $run = "SELECT status, jobs, pending, succeeded, failed FROM asyncpool.tasks WHERE task = 'load'";

sql(
	$s, q{
	SELECT schedule('SELECT 1 / $1', n, task => 'load') FROM generate_series(0, 99) n;
	SELECT schedule('SELECT 1', task => 'load', run_at => now() + '1 day');
	SELECT drain()});
is(sql($s, $run), 'failed|101|1|99|1', 'on the primary');

my $standby = new_standby($primary, 'standby');
is(sql($standby, $run), 'failed|101|1|99|1', 'on the standby');
is(sqlstate($standby, "SELECT asyncpool.wait(task => 'load')"), '55000', 'where it cannot be awaited');

$primary->stop;
$standby->promote;
is(sql($standby, $run), 'failed|101|1|99|1', 'after the promotion');
is(sql($standby, "SELECT asyncpool.cancel(task => 'load')"), 1, 'where it can be canceled');
is(sql($standby, $run), 'failed|101|0|99|1', 'and is still counted');

done_testing();
