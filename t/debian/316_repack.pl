# pg_repack of a whole database while jobs arrive and run.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Load;
use IPC::Run;
use Test::More;

my $node = new_node('main', preload => 1);
my $admin = session($node);

sql(
	$admin, q{
	CREATE EXTENSION pg_repack;
	SELECT asyncpool.create_pool('dropped'), asyncpool.create_pool('altered');
	SELECT asyncpool.cron(name, '100 years', 'SELECT 1') FROM unnest('{dropped,altered}'::text[]) name;

	-- This stops pg_repack after it has copied a table, before it applies its log.
	CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF current_query() ~ 'INDEX.* ON repack.table_' THEN
			PERFORM pg_advisory_xact_lock_shared(substring(current_query(), 'table_(\d+)')::bigint);
		END IF;
	END
	$$;
	CREATE EVENT TRIGGER pause ON ddl_command_start EXECUTE FUNCTION pause()});

my $load = AsyncpoolTest::Load->start($node);
my $removed = sql($admin, q{SELECT asyncpool.schedule('SELECT 1')});
my %meanwhile = (
	job => "SELECT asyncpool.remove($removed)",
	job_state => 'SELECT',
	pool => q{
		SELECT asyncpool.create_pool('added'), asyncpool.drop_pool('dropped'),
			asyncpool.alter_pool('altered', max_workers => 9)},
	cron_entry => q{
		SELECT asyncpool.cron('added', '100 years', 'SELECT 1'), asyncpool.uncron('dropped'),
			asyncpool.cron('altered', '100 years', 'SELECT 9')});
my $key = sub { "'asyncpool.$_[0]'::regclass::bigint" };
sql($admin, 'SELECT pg_advisory_lock(' . $key->($_) . ')') for keys %meanwhile;

my $output = '';
my $repack = IPC::Run::start(
	[ 'pg_repack', '--no-kill-backend', '--host', $node->host, '--port', $node->port, 'postgres' ],
	\undef, '&>', \$output);

while (%meanwhile)
{
	my $table = poll_until(
		sub { "pg_repack to copy a table: $output" },
		sub {
			$repack->pump_nb;
			return sql(
				$admin, q{
				SELECT relname FROM pg_locks JOIN pg_class c ON c.oid = objid
				WHERE locktype = 'advisory' AND NOT granted});
		});

	sql($admin, delete $meanwhile{$table});
	$load->await(150);
	sql($admin, 'SELECT pg_advisory_unlock(' . $key->($table) . ')');
}
$repack->finish;
is($repack->result(0) . ($output =~ s/^(?:INFO|NOTICE): .*\n//mgr), 0, 'pg_repack succeeds');

$load->await(20);
$load->finish('repacked');
is( sql(
		$node, qq{
		SELECT count(*) FROM asyncpool.jobs WHERE id = $removed;
		SELECT pool, max_workers FROM asyncpool.stat_pools ORDER BY 1;
		SELECT name, command FROM asyncpool.cron_jobs ORDER BY 1}),
	"0\nadded|64\naltered|9\ndefault|64\nadded|SELECT 1\naltered|SELECT 9",
	'removals and changes to pools and cron entries are kept');

done_testing();
