# An upgrade by logical replication: a publisher at version 1.0 feeds a
# subscriber at the present one, which then takes over.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(:all);
use AsyncpoolTest::Replication qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

my $schema = PostgreSQL::Test::Utils::tempdir() . '/schema';

for my $format (qw(text binary))
{
	my $publisher =
	  release_node("${format}_publisher", init => { allows_streaming => 'logical' });
	my $subscriber = upgrade_node("${format}_subscriber", preload => 1);
	my $source = session($publisher);

	# The same types get other OIDs here.
	sql($subscriber, 'CREATE TABLE padding (n serial PRIMARY KEY, t text)');
	$publisher->command_ok([ 'pg_dump', '--schema-only', '-f', $schema, 'postgres' ],
		"$format: a dump of the schema");
	sql($subscriber, "\\i $schema");
	subscribe($subscriber, $publisher);
	await_tick($subscriber);

	# Version 1.0 cannot send a table's first copy or a cron entry in binary.
	my $tick = q{SELECT asyncpool.cron('tick', '1 second',
		'INSERT INTO tick VALUES (asyncpool.current_job(), $1)', 'tock', active => %s)};
	if ($format eq 'binary')
	{
		sql($source, 'SET ROLE alice; ' . sprintf $tick, 'false');
		poll_sql($source,
			q{SELECT bool_and(status = 'ok') FROM asyncpool.jobs WHERE task = 'tick'});
		catch_up($subscriber, $publisher);
		switch_to_binary($subscriber, $publisher);
	}

	my ($finished, $built_in, $custom) = split /\|/, sql(
		$source, q{
		RESET ROLE;
		SELECT asyncpool.schedule('SELECT $1 AS mood, $2 AS n', ROW('calm'::mood, 1)) AS finished,
			asyncpool.schedule('SELECT $1 + 1 AS day', '2027-01-31'::date, pool => 'paused') AS built_in,
			asyncpool.schedule('SELECT ($1).label', ROW(1, 'a', NULL)::item, pool => 'paused') AS custom,
			asyncpool.schedule('SELECT 1 / 0', max_attempts => 2, retry_delay => '1ms') AS brief \gset
		SELECT :finished, :built_in, :custom WHERE asyncpool.wait(ARRAY[:finished, :brief], raise_error => false);
		SELECT asyncpool.remove(:brief), asyncpool.create_pool('brief') \gset
		SELECT asyncpool.drop_pool('brief') \gset});
	is(catch_up($subscriber, $publisher), '', "$format: changes are applied");
	has_contents($subscriber, "$format, subscribed");
	is( sql($subscriber, "SELECT asyncpool.result_json($finished)"),
		'[{"n": 1, "mood": "calm"}]',
		"$format: a streamed result keeps its types");

	unsubscribe($subscriber);
	$publisher->stop;
	sql($subscriber, 'SELECT asyncpool.adopt()');
	sql($subscriber, 'SET ROLE alice; ' . sprintf $tick, 'true') if $format eq 'binary';
	finishes_its_jobs($subscriber, $format);
	is( sql($subscriber, "SELECT asyncpool.result_json($built_in)"),
		'[{"day": "2027-02-01"}]',
		"$format: a streamed argument keeps its built-in type");

	# In binary, version 1.0 sends only a type's OID, which means nothing here.
	is( sql($subscriber, "SELECT status, error_code FROM asyncpool.jobs WHERE id = $custom"),
		$format eq 'binary' ? 'failed|42704' : 'ok|',
		"$format: a user's type is found by its name, or else not at all");
	$subscriber->stop;
}

done_testing();
