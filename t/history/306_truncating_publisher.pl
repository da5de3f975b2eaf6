# Version 1.0 lets a superuser truncate its journal.  On a subscriber, that
# removes the publisher's jobs and spares its own.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(upgrade_node);
use AsyncpoolTest::Replication qw(:all);
use File::Basename qw(dirname);
use Test::More;

my $publisher = new_node(
	'publisher',
	install => dirname($ENV{ASYNCPOOL_RELEASE_BINDIR}),
	init => { allows_streaming => 'logical' });
my $subscriber = upgrade_node('subscriber', preload => 1);

my $fill = q{
	SELECT asyncpool.create_pool(:'side'), asyncpool.stop(:'side');
	SELECT asyncpool.schedule('SELECT 1', name => :'side' || ' finished') AS id \gset
	SELECT asyncpool.wait(:id);
	SELECT asyncpool.schedule('SELECT 2 AS n', name => :'side' || ' pending', pool => :'side');
	SELECT asyncpool.cron(:'side', '100 years', 'SELECT 3')};
sql($publisher, "\\set side theirs\n$fill");
sql($subscriber, "CREATE EXTENSION asyncpool; \\set side own\n$fill");
subscribe($subscriber, $publisher);

sql($publisher, 'TRUNCATE asyncpool.job, asyncpool.job_state, asyncpool.pool, asyncpool.cron_entry');
is(catch_up($subscriber, $publisher), '', 'the subscription goes on');

$subscriber->restart;
unsubscribe($subscriber);
is(sql($subscriber, 'SELECT asyncpool.adopt()'), 0, "nothing of the publisher's is left");
is( sql(
		$subscriber, q{
		SELECT name, status FROM asyncpool.jobs ORDER BY id;
		SELECT name FROM asyncpool.cron_jobs;
		SELECT state FROM asyncpool.stat_pools WHERE pool = 'own'}),
	"own finished|ok\nown pending|ready\nown\nstopped",
	'the subscriber keeps its jobs, its entry and its pool');

done_testing();
