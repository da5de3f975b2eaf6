# Runs pgbench on the benchmark database.
package Bench::Pgbench;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(pgbench script_option while_repeating);

my @COMMAND = ('pgbench', '--no-vacuum', '--protocol=prepared');

sub script_option
{
	my ($script) = @_;
	my $path = "$ENV{WORK}/script.sql";

	open my $file, '>', $path or die "$path: $!\n";
	print {$file} $script;
	close $file or die "$path: $!\n";
	return "--file=$path";
}

sub start
{
	my ($synchronous_commit, @options) = @_;

	local $ENV{PGOPTIONS} = "-c synchronous_commit=$synchronous_commit";
	my $pid = open my $output, '-|', @COMMAND, @options, 'bench' or die "pgbench: $!\n";
	return ($output, $pid);
}

# Transactions a second, without the time to connect.
sub pgbench
{
	my ($synchronous_commit, @options) = @_;
	my ($output) = start($synchronous_commit, @options);
	my ($rate) = map { /^tps = ([\d.]+)/ } <$output>;

	close $output or die "pgbench failed\n";
	return $rate;
}

# Return what the action does, while one client repeats the script.
sub while_repeating
{
	my ($script, $action) = @_;
	my ($output, $pid) = start('off', '--time=600', script_option($script));
	my $result = eval { $action->() };

	kill 'TERM', $pid;
	close $output;
	return $result // die $@;
}

1;
