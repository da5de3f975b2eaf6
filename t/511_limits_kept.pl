# Limits hold while workers and the server die, and go with copies of the database.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', preload => 1,
	conf => "wal_retrieve_retry_interval = 50ms\nwal_level = logical\nmax_wal_senders = 4\nmax_worker_processes = 16");
my $limits = 'SELECT * FROM limits ORDER BY pool, group_key, role';
my $expected = "p|*||1|||\np|paused||0|||\np||alice||0||3";

sub paused_job
{
	my ($target) = @_;

	return schedule($target, 'SELECT 1', "pool => 'p'", "group_key => 'paused'");
}

# A job that finds its group's advisory lock taken has started beyond the limit.
sql(
	$s, q{
	CREATE ROLE alice LOGIN;
	CREATE SEQUENCE overlaps_seen;
	CREATE FUNCTION alone(key integer) RETURNS void LANGUAGE sql AS $$
		SELECT nextval('overlaps_seen') WHERE NOT pg_try_advisory_xact_lock(key);
		SELECT pg_sleep(0.002) $$;
	SELECT create_pool('p', min_workers => 6, max_workers => 6);
	SELECT limit_group('p', max_running => 1), limit_group('p', 'paused', 0),
		limit_role('p', 'alice', max_queued => 0, max_priority => 3);
	SELECT schedule('SELECT alone($1)', i % 3, pool => 'p', group_key => 'g' || i % 3,
		max_attempts => 50, retry_delay => '1ms', task => 'load')
	FROM generate_series(1, 600) i});
my $id = paused_job($s);
for my $done (50, 100, 150, 200)
{
	poll_sql($s, "SELECT succeeded >= $done FROM tasks WHERE task = 'load'");
	sql($s, q{SELECT pg_terminate_backend(pid) FROM stat_workers LIMIT 2});
}
is(sql($s, 'SELECT is_called FROM overlaps_seen'), 'f', 'no limit is exceeded as workers die');
$node->stop('immediate');
$node->start;
$s = session($node);
becomes($s, q{SELECT succeeded FROM tasks WHERE task = 'load'}, 600, 'every job runs after a crash');
is(sql($s, 'SELECT is_called FROM overlaps_seen'), 'f', 'within its limit');
is(job($s, $id, 'wait_reason'), 'group_limit', 'a pause outlasts the crash');
is(sql($s, $limits), $expected, 'and so do all limits');

my $dump = $node->basedir . '/dump';
sql($s, 'CREATE DATABASE restored; CREATE DATABASE subscriber');
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'dump');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'restored' ], 'restore');
my $restored = session($node, dbname => 'restored');
sql($restored, 'SELECT adopt()');
is(sql($restored, $limits), $expected, 'a dump has the limits');
is(job($restored, $id, 'group_key, wait_reason'), 'paused|group_limit', 'which apply to adopted jobs');

my $subscriber = session($node, dbname => 'subscriber');
sql($s, 'CREATE PUBLICATION limits FOR TABLE asyncpool.pool, asyncpool.pool_limit');
sql($s, q{SELECT pg_create_logical_replication_slot('limits', 'pgoutput')});
sql(
	$subscriber, q{
	CREATE EXTENSION asyncpool;
	SELECT create_pool('p'), limit_group('p', 'paused', 5);
	CREATE SUBSCRIPTION limits CONNECTION } . literal($node->connstr('postgres')) . q{
		PUBLICATION limits WITH (create_slot = false)});
poll_sql($subscriber, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
is(sql($subscriber, $limits), $expected, "a publisher's limits replace a subscriber's");
$id = paused_job($subscriber);
is(job($subscriber, $id, 'wait_reason'), 'group_limit', 'and apply there');
sql($s, q{SELECT limit_group('p', 'paused', -1)});
becomes($subscriber, "SELECT status FROM jobs WHERE id = $id", 'ok', 'until it removes them');

# The recipe for PostgREST, as the manual has it
my ($recipe) = PostgreSQL::Test::Utils::slurp_file('docs/recipes.md') =~
  /Tenants behind PostgREST.*?```sql\n(.*?)```/s;
sql($s, "$recipe; GRANT USAGE ON SCHEMA asyncpool TO alice; GRANT ALL ON reports, my_jobs TO alice");
my $web = session($node, user => 'alice');
is(sqlstate($web, q{SELECT request_report('2020-01-01')}), '53400', 'a request needs a tenant');
sql($web, q{SET request.jwt.claims = '{"tenant": "acme"}'});
outcome($web, sql($web, q{SELECT request_report('2020-01-01')}));
is(sql($web, 'SELECT tenant, status FROM reports, my_jobs'), 'acme|ok', 'its job runs for the tenant');
sql($web, q{SET request.jwt.claims = '{"tenant": "globex"}'});
is(sql($web, 'SELECT count(*) FROM my_jobs'), 0, 'and is hidden from others');

done_testing();
