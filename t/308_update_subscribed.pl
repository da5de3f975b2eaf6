# A publisher and a subscriber that are both at 1.0 are updated one after the
# other, the subscriber first, while jobs flow.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(:all);
use AsyncpoolTest::Replication qw(:all);
use Test::More;

my %nodes = map { $_ => upgrade_node($_, preload => 1, init => { allows_streaming => 'logical' }) }
  qw(publisher subscriber);
my ($publisher, $subscriber) = @nodes{qw(publisher subscriber)};
my $jobs = 'SELECT id, name, status, args FROM asyncpool.jobs ORDER BY id';

sql($_, q{CREATE EXTENSION asyncpool VERSION '1.0'; CREATE TYPE mood AS ENUM ('calm')})
  for $publisher, $subscriber;
subscribe($subscriber, $publisher);

sub replicates
{
	my ($name) = @_;

	sql(
		$publisher, qq{
		SELECT asyncpool.cron('entry', '100 years', 'SELECT \$1, ''$name''', 'calm'::mood);
		SELECT asyncpool.cron_run('entry') AS fired, asyncpool.schedule('SELECT 1') AS brief \\gset
		SELECT asyncpool.wait(:fired), asyncpool.remove(:brief)});
	is(catch_up($subscriber, $publisher), '', "$name: the subscription goes on");
	is(sql($subscriber, $jobs), sql($publisher, $jobs), "$name: and carries the jobs");
	return;
}

replicates('both at 1.0');
sql($subscriber, 'ALTER EXTENSION asyncpool UPDATE');
replicates('subscriber updated');
like(session($publisher)->attempt('ALTER EXTENSION asyncpool UPDATE')->{stderr},
	qr/^WARNING.*REFRESH PUBLICATION/s, "the publisher's update says what subscribers need");
replicates('both updated');
sql($subscriber, 'ALTER SUBSCRIPTION everything REFRESH PUBLICATION');
replicates('refreshed');

unsubscribe($subscriber);
is(sql($subscriber, 'SELECT asyncpool.adopt()'), 1, 'the subscriber can take over');

done_testing();
