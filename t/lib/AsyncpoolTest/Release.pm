# A database that version 1.0 filled with t/upgrade/fill.sql, and the checks that
# it must pass after every kind of upgrade.
#
# scripts/test builds 1.0 from git history.  Without that, the present library
# stands in, with the extension at version 1.0 and the stored dump loaded.

package AsyncpoolTest::Release;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use parent 'Exporter';

our @EXPORT_OK = qw(
  stored_dump upgrade_node release_node restart_upgraded
  await_tick has_contents has_grants finishes_its_jobs
);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# The sessions that keep two jobs running on each node of the real 1.0
my @fillers;

sub stored_dump
{
	return 't/upgrade/dump-1.0.sql';
}

# upgrade_node(NAME, OPTIONS): as from new_node(), with the roles but without the
# extension.  It keeps the stored dump's history, however old that has become.
sub upgrade_node
{
	my ($name, %options) = @_;
	my $node = new_node(
		$name, %options,
		extension => 0,
		conf => join "\n",
		'max_worker_processes = 20',
		'wal_retrieve_retry_interval = 50ms',
		"asyncpool.history_retention = '20000d'");

	sql($node, 'CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN');
	return $node;
}

# release_node(NAME, OPTIONS): a node whose database "postgres" is filled and at
# version 1.0.  The option bindir chooses another installation of 1.0.
sub release_node
{
	my ($name, %options) = @_;
	my $bindir = $options{bindir} // $ENV{ASYNCPOOL_RELEASE_BINDIR};
	my $node =
	  upgrade_node($name, %options, install => $bindir && dirname($bindir));
	my $session = session($node);

	sql($session, q{CREATE EXTENSION asyncpool VERSION '1.0'});
	if ($bindir)
	{
		sql($session, '\i t/upgrade/fill.sql');
		push @fillers, $session;
	}
	else
	{
		# The schema is there already, and the tables of 1.0 cannot take the name
		# of a temporary type that is gone.
		sql($session,
			slurp_file(stored_dump()) =~ s/^CREATE SCHEMA asyncpool;//mr =~ s/\{pg_temp_\d+\.\w+\}/{-}/r);
		sql($node, 'SELECT asyncpool.adopt()');
	}
	return $node;
}

# restart_upgraded(NODE): stop it, and return a node that runs the present build
# on the same data.
sub restart_upgraded
{
	my ($old) = @_;
	my $new = PostgreSQL::Test::Cluster->new($old->name . '_upgraded');

	$old->stop;
	$old->backup_fs_cold('data');
	$new->init_from_backup($old, 'data');
	$new->start;
	return $new;
}

# await_tick(TARGET): until the cron entry "tick" has run once more.  This does
# not call asyncpool.
sub await_tick
{
	my ($target) = @_;
	my $ticks = sql($target, 'SELECT count(*) FROM tick');

	return poll_sql($target, "SELECT count(*) > $ticks FROM tick");
}

# has_contents(TARGET, NAME): users' views show what they showed under 1.0.
sub has_contents
{
	my ($target, $name) = @_;

	is( sql(
			$target, q{
			SELECT 'expected', * FROM (TABLE original_contents EXCEPT ALL TABLE contents) lost
			UNION ALL
			SELECT 'found', * FROM (TABLE contents EXCEPT ALL TABLE original_contents) gained
			ORDER BY 2}),
		'',
		"$name: jobs, results, tasks, pools and cron entries are as they were");
	is( sqlstate(
			$target, 'TABLE my_workers; TABLE my_scaling; TABLE my_server'),
		'00000',
		"$name: users' views over the statistics work");
	return;
}

# has_grants(TARGET, NAME): what was granted and revoked under 1.0 still is.
sub has_grants
{
	my ($target, $name) = @_;

	is( sql(
			$target, q{
			SELECT rolname, string_agg(DISTINCT object, ' ' ORDER BY object)
			FROM pg_roles r, LATERAL (
				SELECT proname FROM pg_proc
				WHERE pronamespace = 'asyncpool'::regnamespace
					AND proname IN ('adopt', 'alter_pool', 'create_pool', 'drop_pool', 'schedule',
						'spawn', 'start', 'stop', 'try_schedule')
					AND has_function_privilege(r.oid, oid, 'EXECUTE')
				UNION ALL
				SELECT relname FROM pg_class
				WHERE relnamespace = 'asyncpool'::regnamespace
					AND relname IN ('job', 'jobs', 'stat_pools', 'stat_workers')
					AND has_any_column_privilege(r.oid, oid, 'SELECT')) granted (object)
			WHERE rolname IN ('alice', 'bob') GROUP BY 1 ORDER BY 1}),
		"alice|adopt alter_pool create_pool jobs schedule start stat_pools stop\n"
		  . 'bob|jobs schedule spawn stat_workers',
		"$name: grants are as they were");
	return;
}

# finishes_its_jobs(NODE, NAME): let everything run, and find each effect once.
sub finishes_its_jobs
{
	my ($node, $name) = @_;
	my $session = session($node);

	is( sql(
			$session, q{
			SET ROLE bob;
			SELECT id FROM asyncpool.jobs WHERE name = 'single' \gset
			SELECT asyncpool.schedule($$SELECT mark('duplicate')$$, dedupe_key => 'once') - :id}),
		0,
		"$name: a waiting job still has its dedupe_key");

	await_tick($session);
	sql(
		$session, q{
		SELECT asyncpool.schedule($$SELECT mark('line', '4')$$, name => 'line', serial_key => 'line');
		SELECT asyncpool.cron_run('inactive');
		SET ROLE alice;
		SELECT asyncpool.cron_run('rare'), asyncpool.uncron('tick'), mark_later('new');
		INSERT INTO switch VALUES (true);
		SELECT asyncpool.retry(id) FROM asyncpool.jobs WHERE name = 'mended';
		SELECT asyncpool.start('paused');
		RESET ROLE});
	poll_sql(
		$session, q{
		SELECT string_agg(coalesce(name, command), ', ' ORDER BY id)
		FROM asyncpool.jobs WHERE finished_at IS NULL},
		'retrying late, delayed');

	is( sql($session, q{SELECT who, tag FROM ledger ORDER BY 1, 2}) . "\n",
		<<~'END', "$name: each effect is there once, made by the job's owner");
		alice|42/März/2027-02-01/null/calm/2
		alice|blocked/a "b"
		alice|due
		alice|graph/1
		alice|graph/2
		alice|handler
		alice|interrupted
		alice|json/2/v
		alice|mended
		alice|new
		alice|ok
		alice|part/1
		alice|rare/calm/a "b"/9MB
		alice|rare/calm/a "b"/9MB
		alice|removed
		alice|retrying
		alice|revived
		alice|row/7/a,b/calm
		alice|settings/7MB/Asia/Tokyo
		alice|survivor
		bob|inactive/2
		bob|line/1
		bob|line/2
		bob|line/3
		bob|line/4
		bob|single
		END
	is( sql(
			$session, q{
			SELECT string_agg(tag, ' ' ORDER BY at) FROM ledger WHERE tag ~ '^(graph|line)/'
			GROUP BY who ORDER BY who}),
		"graph/1 graph/2\nline/1 line/2 line/3 line/4",
		"$name: dependencies and serial keys keep their order");
	is( sql(
			$session, q{
			SELECT name, status, attempts, CASE WHEN name = 'partly' THEN error_code END
			FROM asyncpool.jobs WHERE (status <> 'ok' OR attempts <> 1) AND name IS NOT NULL ORDER BY id}) . "\n",
		<<~'END', "$name: every other named job succeeded at its first attempt");
		failed|failed|2|
		canceled|canceled|0|
		skipped|skipped|0|
		retrying late|delayed|1|
		retrying|ok|2|
		temporary|failed|1|
		delayed|delayed|0|
		partly|failed|1|AP002
		END
	is( sql($session, 'SELECT job, word FROM tick ORDER BY job'),
		sql($session,
			q{SELECT min(id), 'tock' FROM asyncpool.jobs WHERE task = 'tick' GROUP BY run ORDER BY 1}),
		"$name: each firing of the cron entry ran once");
	return;
}

1;
