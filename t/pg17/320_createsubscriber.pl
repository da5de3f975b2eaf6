# pg_createsubscriber turns a standby, which would run the primary's jobs once
# promoted, into a copy that must not.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Replication qw(:all);
use AsyncpoolTest::Server qw(new_standby);
use Test::More;

my $primary = new_node(
	'primary',
	preload => 1,
	init => { allows_streaming => 'logical' },
	conf => "max_worker_processes = 20\nwal_retrieve_retry_interval = 50ms");
my $gate = gate($primary);

# The servers that pg_createsubscriber starts have no cluster_name.
sql(
	$primary, qq{
	CREATE TABLE effect (job bigint PRIMARY KEY DEFAULT asyncpool.current_job(), tag text,
		place text DEFAULT current_setting('cluster_name'));
	CREATE FUNCTION put(tag text) RETURNS void LANGUAGE sql AS 'INSERT INTO effect (tag) VALUES (tag)';
	SELECT asyncpool.create_pool('paused'), asyncpool.stop('paused');
	SELECT asyncpool.schedule(\$\$@{[ $gate->command ]}; SELECT put('running')\$\$);
	SELECT asyncpool.schedule(\$\$SELECT put('pending')\$\$, pool => 'paused');
	SELECT asyncpool.cron('tick', '1 second', \$\$SELECT put('tick')\$\$)});
$gate->await;

my $copy = new_standby($primary, 'copy');
$primary->wait_for_catchup($copy);
$copy->stop;
$copy->command_ok(
	[
		'pg_createsubscriber',
		'--pgdata' => $copy->data_dir,
		'--publisher-server' => $primary->connstr('postgres'),
		'--socketdir' => $copy->host,
		'--subscriber-port' => $copy->port,
		'--database' => 'postgres',
		'--publication' => 'everything',
		'--subscription' => 'everything',
		'--recovery-timeout' => $PostgreSQL::Test::Utils::timeout_default
	],
	'pg_createsubscriber succeeds');
$copy->start;
sql($copy, 'ALTER SUBSCRIPTION everything SET (disable_on_error)');

sub await_ticks
{
	my ($node, $place) = @_;
	my $count = "SELECT count(*) FROM effect WHERE tag = 'tick' AND place = '$place'";

	return poll_sql($node, "SELECT ($count) >= 2 + " . sql($node, $count));
}

my $effects = q{
	SELECT DISTINCT tag, place, CASE WHEN tag <> 'tick' THEN count(*) END
	FROM effect GROUP BY 1, 2 ORDER BY 1, 2};

sql($_, q{SELECT asyncpool.schedule('SELECT 1') AS id \gset
	SELECT asyncpool.wait(:id)}) for $copy, $primary;
await_ticks($primary, 'primary');
is(catch_up($copy, $primary), '', 'both sides can schedule jobs');
is( sql($copy, q{SELECT DISTINCT wait_reason FROM asyncpool.jobs WHERE finished_at IS NULL}),
	'not_adopted', "the primary's jobs are dormant in the copy");

$gate->release;
poll_sql($primary, q{SELECT count(*) FROM effect WHERE tag = 'running'}, 1);
is(catch_up($copy, $primary), '', 'the subscription takes their outcomes');
is(sql($copy, $effects), "running|primary|1\ntick|primary|", 'nothing has run in the copy');
is(sqlstate($copy, 'SELECT asyncpool.adopt()'), '55000', 'which cannot adopt them yet');

unsubscribe($copy);
$primary->stop;
$copy->restart;
is( sql($copy, q{SELECT DISTINCT wait_reason FROM asyncpool.jobs WHERE finished_at IS NULL}),
	'not_adopted', 'they stay dormant without the subscription');

sql($copy, q{SELECT asyncpool.adopt(); SELECT asyncpool.start('paused'); SELECT asyncpool.drain('paused')});
await_ticks($copy, 'copy');
is( sql($copy, $effects),
	"pending|copy|1\nrunning|primary|1\ntick|copy|\ntick|primary|",
	'after adopt() the copy runs what is left');

done_testing();
