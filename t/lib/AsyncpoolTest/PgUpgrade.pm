# Runs pg_upgrade between two stopped nodes, as one test.

package AsyncpoolTest::PgUpgrade;

use strict;
use warnings FATAL => 'all';

use Cwd qw(getcwd);
use PostgreSQL::Test::Utils qw(system_log slurp_file);
use Test::More;

use parent 'Exporter';

our @EXPORT_OK = qw(pg_upgrade_ok);

# pg_upgrade_ok(OLD, NEW)
sub pg_upgrade_ok
{
	my ($old, $new) = @_;

	# pg_upgrade writes to the current directory.
	my $start_directory = getcwd();
	chdir $new->basedir or die "could not enter the node's folder: $!";
	is( system_log(
			'pg_upgrade', '--no-sync',
			'--old-datadir' => $old->data_dir,
			'--new-datadir' => $new->data_dir,
			'--old-bindir' => $old->config_data('--bindir'),
			'--new-bindir' => $new->config_data('--bindir'),
			'--old-port' => $old->port,
			'--new-port' => $new->port,
			'--socketdir' => $new->host),
		0,
		'pg_upgrade succeeds')
	  or diag map { slurp_file($_) =~ /^pg_restore: error.*\n(?:.*\n){0,5}/gm }
	  glob $new->data_dir . '/pg_upgrade_output.d/*/log/*.log';
	chdir $start_directory or die "could not return to $start_directory: $!";
	return;
}

1;
