# What Linux says about processes; undefined for one that has exited.
package Bench::Process;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(cpu_seconds private_megabytes processors);

sub read_number
{
	my ($path, $pattern, $unit) = @_;

	open my $file, '<', $path or return;
	my ($number) = join('', <$file>) =~ $pattern;
	close $file;
	return defined $number ? $number / $unit : undef;
}

sub cpu_seconds
{
	my ($pid) = @_;

	return scalar read_number("/proc/$pid/schedstat", qr/^(\d+)/, 1e9);
}

sub private_megabytes
{
	my ($pid) = @_;

	return scalar read_number("/proc/$pid/status", qr/^RssAnon:\s*(\d+)/m, 1024);
}

sub processors
{
	return qx{nproc} + 0;
}

1;
