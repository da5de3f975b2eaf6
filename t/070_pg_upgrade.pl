# pg_upgrade with pending jobs and cron entries, from the installation whose
# programs are in ASYNCPOOL_OLD_BINDIR, or else from this one.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Original qw(:all);
use AsyncpoolTest::PgUpgrade qw(pg_upgrade_ok);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use Test::More;

my $new = PostgreSQL::Test::Cluster->new('new');
my $old_bindir = $ENV{ASYNCPOOL_OLD_BINDIR} || $new->config_data('--bindir');
my $old =
  PostgreSQL::Test::Cluster->new('old', install_path => dirname($old_bindir));

note 'from ', $old->pg_version, ' to ', $new->pg_version;

# Preloaded, so that the library is there while pg_upgrade runs each server.
for my $node ($old, $new)
{
	$node->init(extra => [ '--encoding=UTF8', '--no-locale', '--data-checksums' ]);
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'asyncpool'");
}
$old->start;

my $original = session($old);
sql($original,
	'CREATE EXTENSION asyncpool; CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN');
populate($original);
my $contents = contents($original);

# pg_upgrade's own servers have no cluster_name, and would not hold this job.
sql(
	$original, q{
	CREATE TABLE sighting (what text, cluster text DEFAULT current_setting('cluster_name'));
	SELECT asyncpool.cron('tick', '1 second', $$INSERT INTO sighting VALUES ('tick')$$)});
my $interrupted = sql(
	$original, q{
	SELECT asyncpool.schedule($$
		INSERT INTO sighting VALUES ('interrupted');
		SELECT pg_sleep(3600) WHERE current_setting('cluster_name') = 'old'$$)});
await_status($original, $interrupted, 'running');
$old->stop;

pg_upgrade_ok($old, $new);

$new->start;
my $upgraded = session($new);
becomes($upgraded,
	q{SELECT count(DISTINCT what) FROM sighting WHERE cluster = 'new'},
	2, 'jobs and cron entries resume without any call');
is( sql($upgraded,
		q{SELECT what, cluster FROM sighting WHERE what <> 'tick' OR cluster = ''}),
	'interrupted|new',
	'nothing ran during the upgrade, or twice');
is($upgraded->attempt('SELECT * FROM asyncpool.jobs')->{stderr},
	'', 'the upgraded database is not taken for a copy');
is(contents($upgraded), $contents, 'ids, owners, edges and settings are kept');
is(sql($upgraded, 'SELECT asyncpool.adopt()'), 0, 'there is nothing to adopt');
runs_its_jobs($upgraded, 'upgraded');
cmp_ok(sql($upgraded, q{SELECT asyncpool.schedule('SELECT 1')}),
	'>', $interrupted, 'ids are not given out again');

done_testing();
