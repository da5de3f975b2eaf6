# What Linux says about processes; undefined for one that has exited.
package Bench::Process;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(sum0);

our @EXPORT_OK = qw(cpu_seconds cpu_seconds_during private_megabytes processors);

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

# The processor time that these processes use while $code runs.  One that exits
# meanwhile counts for nothing.
sub cpu_seconds_during
{
	my ($pids, $code) = @_;
	my %before = map { $_ => cpu_seconds($_) // 0 } @$pids;

	$code->();
	return sum0 map { (cpu_seconds($_) // $before{$_}) - $before{$_} } @$pids;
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
