# The recipes that use run_while do what they say.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server qw(new_standby);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my ($node, $s) = job_node('main', preload => 1, init => { allows_streaming => 1 });

sub recipe
{
	my ($heading) = @_;

	return (slurp_file('docs/recipes.md') =~ /^## \Q$heading\E\n.*?^```sql\n(.*?)^```/ms)[0];
}

sub verdict
{
	my ($pool) = @_;

	return "SELECT run_while_result, run_while_error FROM stat_pools WHERE pool = '$pool'";
}

for my $case ([ 12, 'f' ], [ 1, 't' ])
{
	my ($hour, $expected) = @$case;
	my $zone = sql(
		$s, qq{
		SELECT zone FROM generate_series(-12, 12) i, concat('UTC', to_char(i, 'FMS99')) zone
		WHERE extract(hour FROM now() AT TIME ZONE zone) = $hour LIMIT 1});

	sql($s, recipe('A night window') =~ s{Europe/Berlin}{$zone}r);
	becomes($s, verdict('night'), "$expected|", "the night window at $hour o'clock");
	sql($s, q{SELECT drop_pool('night')});
}

sql($s, recipe('Pausing while a replica lags'));
becomes($s, verdict('backfill'), 'f|', 'with no standby the pool waits');
my $standby = new_standby($node, 'standby');
is(outcome($s, schedule($s, 'SELECT 1', "pool => 'backfill'")), 'ok', 'it runs once one has caught up');

sql($standby, 'SELECT pg_wal_replay_pause()');
poll_sql($standby, 'SELECT pg_get_wal_replay_pause_state()', 'paused');
sql($s, q{SELECT put('change'); SELECT pg_switch_wal()}) for 1 .. 3;
becomes($s, verdict('backfill'), 'f|', 'lag makes the condition false');
my $id = schedule($s, 'SELECT 1', "pool => 'backfill'");
is(job($s, $id, 'status, wait_reason'), 'ready|condition', 'and a job waits');
sql($standby, 'SELECT pg_wal_replay_resume()');
is(outcome($s, $id), 'ok', 'until the standby has caught up');

is(sql($standby, q{SELECT run_while IS NOT NULL, run_while_result FROM stat_pools WHERE pool = 'backfill'}),
	't|', 'a standby shows the condition, and does not run it');
$standby->promote;
becomes($standby, verdict('backfill'), 'f|', 'until it is promoted');

done_testing();
