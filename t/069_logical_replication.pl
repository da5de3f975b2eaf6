# A subscriber to all tables receives the journal, and runs none of it until it
# takes over from the publisher.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Original qw(:all);
use Test::More;

my $publisher = new_node('publisher', init => { allows_streaming => 'logical' });
my $subscriber = new_node(
	'subscriber',
	preload => 1,
	conf => "max_worker_processes = 16\nwal_retrieve_retry_interval = 50ms");
my $original = session($publisher);

sql($original, 'CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN');
sql(
	$subscriber, q{
	CREATE ROLE bob LOGIN;
	CREATE ROLE alice LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO alice, bob;
	CREATE TYPE mood AS ENUM ('calm')});
create_ledger($subscriber);

# The subscriber has looked at its own, empty journal before any row arrives.
sql($subscriber, q{SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'))});

populate($original);
sql($original,
	'ALTER TABLE ledger REPLICA IDENTITY FULL; CREATE PUBLICATION everything FOR ALL TABLES'
);
sql($subscriber,
	    'CREATE SUBSCRIPTION everything CONNECTION '
	  . literal($publisher->connstr('postgres'))
	  . ' PUBLICATION everything');
$subscriber->wait_for_subscription_sync($publisher, 'everything');

# Inserts, updates and deletes of every table of the journal.
schedule_marks($original, 'streamed', 100);
is( sqlstate(
		$original, q{
		SELECT asyncpool.wait(asyncpool.task('streamed'));
		SELECT asyncpool.schedule('SELECT 1 / 0', max_attempts => 2, retry_delay => '1ms')
			AS id \gset
		SELECT asyncpool.wait(:id, raise_error => false);
		SELECT asyncpool.retry(:id);
		SELECT asyncpool.wait(:id, raise_error => false);
		SELECT asyncpool.remove(:id);
		SELECT asyncpool.create_pool('brief');
		SELECT asyncpool.alter_pool('brief', max_workers => 9);
		SELECT asyncpool.drop_pool('brief');
		SELECT asyncpool.cron('brief', '@daily', 'SELECT 1');
		SELECT asyncpool.cron('brief', '@weekly', 'SELECT 1');
		SELECT asyncpool.uncron('brief')}),
	'00000',
	'a publication hinders nothing');
$publisher->wait_for_catchup('everything');
is(tally($subscriber, 'streamed'),
	'100|100', "the subscriber gets the jobs' effects once");
is( sql($subscriber, q{SELECT succeeded FROM asyncpool.tasks WHERE task = 'streamed'}),
	100,
	'and their outcomes');

sql($original, q{DELETE FROM ledger WHERE tag LIKE 'streamed %'});
sql($subscriber, 'ALTER TABLE ledger REPLICA IDENTITY FULL');
$publisher->wait_for_catchup('everything');
sql($subscriber, 'DROP SUBSCRIPTION everything');

my $copy = session($subscriber);
is_inert($copy);
is(contents($copy), contents($original), 'ids, owners, edges and settings are kept');

# Sequences are not replicated, yet new ids must not collide.
adopts($copy);
schedule_marks($copy, 'own', 200);
sql($copy, q{SELECT asyncpool.wait(asyncpool.task('own'))});
is(tally($copy, 'own'), '200|200', 'the subscriber carries on with new jobs');

done_testing();
