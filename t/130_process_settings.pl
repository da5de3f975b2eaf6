# Settings that are meant for sessions do not stop the launcher or a maintainer.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my ($node, $admin) =
  job_node('main', preload => 1, init => { allows_streaming => 1 });
my $bootstrap = sql($admin, 'SELECT quote_ident(current_user)');

sub errors_since
{
	my ($server, $position) = @_;

	return join "\n", grep { /ERROR|FATAL/ } log_entries($server, $position);
}

# The restart leaves it to the maintainer to reserve ids for the firings.
sql(
	$admin, q{
	CREATE ROLE app LOGIN SUPERUSER;
	CREATE ROLE powerless;
	ALTER ROLE app IN DATABASE postgres SET role = 'none';
	ALTER DATABASE postgres SET role = 'powerless';
	ALTER ROLE CURRENT_USER SET default_transaction_read_only = on;
	ALTER ROLE CURRENT_USER SET default_transaction_isolation = serializable});
sql($node, q{SELECT cron('tick', '1 second', 'SELECT 1')}, user => 'app');
$node->restart;

my $position = log_position($node);
my $app = session($node, user => 'app');

poll_sql($app, 'SELECT last_success_at > pg_postmaster_start_time() FROM cron_jobs');
is(errors_since($node, $position), '',
	'cron fires though the bootstrap superuser is read-only');

# Nor does that role's setting make a read-only database writable.
sql(
	$app, qq{
	ALTER ROLE $bootstrap RESET ALL;
	ALTER ROLE $bootstrap SET default_transaction_read_only = off;
	ALTER DATABASE postgres RESET role;
	ALTER DATABASE postgres SET default_transaction_read_only = on});
poll_sql($app,
	q{SELECT next_run_at < now() - interval '1.5s' FROM cron_jobs});
is(sql($app, 'SELECT worker_start_failures FROM stat_server'),
	0, 'cron pauses quietly while the database is read-only');

sql($app, 'ALTER DATABASE postgres RESET default_transaction_read_only');
sql($app, q{ALTER SYSTEM SET default_transaction_isolation = serializable});
sql($app, q{ALTER ROLE app SET default_transaction_isolation = 'read committed'});

my $standby = new_standby($node, 'standby');
my $reader = session($standby, user => 'app');

is(sql($reader, q{SELECT wait(spawn('SELECT 1'), '60s')}),
	't', 'a standby with a serializable default runs a job');
unlike(errors_since($standby, 0), qr/serializable/, 'and its launcher lives');

done_testing();
