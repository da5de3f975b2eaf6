# A publisher and a subscriber that both use asyncpool.  Nothing that it does on
# either side stops the subscription, and no job runs on both.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Replication qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

# Both sides do the same things in the same order, so ids and names collide.
sub work
{
	my ($node, $round) = @_;
	my $side = $node->name =~ s/.*_//r;

	return sql(
		$node, qq{
		\\set tag '$side $round'
		SELECT asyncpool.create_pool('$side', if_not_exists => true), asyncpool.stop('$side');
		SELECT asyncpool.create_pool('shared $round', queue_capacity => length('$side'));
		SELECT asyncpool.alter_pool('default', max_workers => length('$side'));
		SELECT asyncpool.schedule('SELECT put(\$1), \$2 AS mood', ROW(:'tag' || ' done', 'calm'::mood),
			name => :'tag' || ' done', task => 'task') AS done \\gset
		SELECT asyncpool.schedule('SELECT 1 / 0', max_attempts => 2, retry_delay => '1ms') AS brief \\gset
		SELECT asyncpool.wait(ARRAY[:done, :brief], raise_error => false);
		SELECT asyncpool.retry(:brief);
		SELECT asyncpool.remove(:brief);
		SELECT asyncpool.schedule('SELECT put(\$1), \$1 AS tag', :'tag' || ' parent', name => 'parent',
			pool => '$side', depends_on => ARRAY[:done], dedupe_key => '$round') AS parent \\gset
		SELECT asyncpool.schedule(\$\$
			SELECT put(asyncpool.result_json(asyncpool.dependency('parent')) #>> '{0,tag}' || '''s child')\$\$,
			depends_on => ARRAY[:parent]);
		CREATE TEMPORARY TABLE fleeting (n integer);
		SELECT asyncpool.schedule('SELECT \$1', ROW(1)::fleeting) AS brief \\gset
		SELECT asyncpool.wait(:brief, raise_error => false);
		SELECT asyncpool.cron(:'tag', '100 years', 'SELECT \$1', 'calm'::mood);
		SELECT asyncpool.cron(:'tag', '99 years', 'SELECT \$1 AS mood', 'calm'::mood);
		SELECT asyncpool.cron('shared', '100 years', 'SELECT 1')});
}

sub effects
{
	my ($node, $pattern) = @_;

	return sql($node, "SELECT tag, place FROM effect WHERE tag ~ '$pattern' ORDER BY 1, 2");
}

for my $format (qw(text binary))
{
	my $publisher = new_node("${format}_publisher", init => { allows_streaming => 'logical' });
	my $subscriber = new_node(
		"${format}_subscriber",
		preload => 1,
		conf => "max_worker_processes = 20\nwal_retrieve_retry_interval = 50ms");

	# The type "mood" gets another OID on each side.
	sql($subscriber, 'CREATE TABLE padding ()');
	sql(
		$_, q{
		CREATE TYPE mood AS ENUM ('calm');
		CREATE TABLE effect (tag text, place text DEFAULT split_part(current_setting('cluster_name'), '_', 2));
		CREATE FUNCTION put(tag text) RETURNS integer LANGUAGE sql
			AS 'INSERT INTO effect VALUES (tag) RETURNING 1'}) for $publisher, $subscriber;

	work($_, 1) for $subscriber, $publisher;
	subscribe($subscriber, $publisher, 'binary = ' . ($format eq 'binary' ? 'on' : 'off'));
	work($_, 2) for $subscriber, $publisher;
	is(catch_up($subscriber, $publisher), '', "$format: the subscription copies and streams");

	# Whether or not the subscriber may do this, the publisher writes the same rows.
	my $id = sql($publisher,
		q{SELECT asyncpool.schedule('SELECT put(''contested'')', name => 'contested', run_at => '2200-01-01')});
	catch_up($subscriber, $publisher);
	sqlstate($subscriber, q{SELECT asyncpool.cancel(id) FROM asyncpool.jobs WHERE name = 'contested'});
	sql($publisher, "SELECT asyncpool.cancel($id); SELECT asyncpool.remove($id)");
	is(catch_up($subscriber, $publisher), '', "$format: both sides can cancel one job");

	like(session($subscriber)->attempt('SELECT asyncpool.adopt()')->{stderr},
		qr/ERROR:  55000:.*HINT/s, "$format: adopt() is refused while the subscription runs");
	is( sql($subscriber, q{SELECT queue_capacity FROM asyncpool.stat_pools WHERE pool = 'subscriber'}),
		1000000, "$format: the subscriber keeps its own pool");

	# A dump of the subscriber has the jobs of both sides, some with equal ids.
	$subscriber->command_ok([ 'pg_dump', '--no-subscriptions', '-f', $dump, 'postgres' ],
		"$format: a dump of the subscriber");
	sql($subscriber, 'CREATE DATABASE copy');
	sql($subscriber, "\\i $dump", dbname => 'copy');
	my $copy = session($subscriber, dbname => 'copy');
	sql($copy, q{SELECT asyncpool.adopt(); SELECT asyncpool.start('publisher'), asyncpool.start('subscriber')});
	poll_sql($copy, 'SELECT count(*) FROM asyncpool.jobs WHERE finished_at IS NULL', 0);
	is( sql($copy, q{SELECT string_agg(tag, ', ' ORDER BY tag) FROM effect WHERE tag LIKE '%child'}),
		join(', ', map { ("$_ 1 parent's child", "$_ 2 parent's child") } qw(publisher subscriber)),
		"$format: in its restore, each job keeps its own dependencies");

	$subscriber->restart;
	sql($subscriber, q{SELECT asyncpool.start('subscriber')});
	poll_sql($subscriber, q{SELECT count(*) >= 2 FROM effect WHERE tag LIKE 'subscriber%child'});
	my $own = join "\n",
	  map { ("subscriber $_ done|subscriber", "subscriber $_ parent|subscriber",
			"subscriber $_ parent's child|subscriber") } 1, 2;
	is(effects($subscriber, '^subscriber'), $own, "$format: the subscriber's own jobs run once");
	is( effects($subscriber, '^publisher'),
		"publisher 1 done|publisher\npublisher 2 done|publisher",
		"$format: and none of the publisher's");

	is(catch_up($subscriber, $publisher), '', "$format: the subscription outlasts a restart");
	unsubscribe($subscriber);
	$publisher->stop;
	sql($subscriber, q{SELECT asyncpool.adopt(); SELECT asyncpool.start('publisher')});
	poll_sql($subscriber, 'SELECT count(*) FROM asyncpool.jobs WHERE finished_at IS NULL', 0);
	is( effects($subscriber, ''),
		join("\n",
			(map { ("publisher $_ done|publisher", "publisher $_ parent|subscriber",
					"publisher $_ parent's child|subscriber") } 1, 2), $own),
		"$format: adopted jobs run once, after their own dependencies");
	is( sql(
			$subscriber, q{
			SELECT count(*), string_agg(DISTINCT asyncpool.result_json(id) #>> '{0,mood}', ' ')
			FROM asyncpool.jobs WHERE name LIKE '% done'}),
		'4|calm',
		"$format: the history of both sides is there");
	is( sql(
			$subscriber, q{
			SELECT array_agg(asyncpool.cron_run(name) ORDER BY name) AS ids
			FROM asyncpool.cron_jobs WHERE name <> 'shared' \gset
			SELECT count(*), string_agg(DISTINCT asyncpool.result_json(id)::text, ' ')
			FROM unnest(:'ids'::bigint[]) id}),
		'4|[{"mood": "calm"}]',
		"$format: and their cron entries");
	is(sql($subscriber, q{SELECT count(*) FROM asyncpool.cron_jobs WHERE name = 'shared'}),
		1, "$format: a name still stands for one entry");
	is( sql($subscriber,
			q{SELECT string_agg(queue_capacity::text, ' ') FROM asyncpool.stat_pools WHERE pool LIKE 'shared%'}),
		'9 9',
		"$format: pools of the same name have the publisher's settings");
	$subscriber->stop;
}

done_testing();
