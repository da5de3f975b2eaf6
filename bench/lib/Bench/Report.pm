# Prints results as the rows of a Markdown table, and draws plots.
package Bench::Report;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(max min);

use Bench::Measure qw(median);

our @EXPORT_OK = qw(heading figure ratio number plot);

my %MEETS = (
	'at least' => sub { $_[0] >= $_[1] },
	'at most' => sub { $_[0] <= $_[1] },
	'over' => sub { $_[0] > $_[1] },
	'under' => sub { $_[0] < $_[1] });

STDOUT->autoflush(1);

sub heading
{
	my ($title) = @_;

	print "### $title\n\n";
	print "| Measure | Result | Range | Target | Met |\n|---|--:|--:|---|---|\n";
	return;
}

# Three significant digits, or a whole number with its thousands marked.
sub number
{
	my ($value) = @_;
	my $text = sprintf(abs $value < 100 ? '%.3g' : '%.0f', $value);

	1 while $text =~ s/^(-?\d+)(\d{3})/$1,$2/;
	return $text;
}

# figure(LABEL, VALUES, UNIT [, 'at least' => BOUND]): the median of the values.
sub figure
{
	my ($label, $values, $unit, $relation, $bound) = @_;
	my $result = median($values);
	my $suffix = $unit =~ /^[a-zµ]/i ? " $unit" : $unit;
	my ($range, $target, $met) = ('') x 3;

	$range = number(min @$values) . ' to ' . number(max @$values) if @$values > 1;
	if ($relation)
	{
		$target = "$relation " . number($bound) . $suffix;
		$met = $MEETS{$relation}->($result, $bound) ? 'yes' : '**no**';
	}
	print '| ', join(' | ', $label, number($result) . $suffix, $range, $target, $met), " |\n";
	return;
}

# ratio(LABEL, VALUES, BASE VALUES, '×' or '%' [, TARGET]): of the two medians.
sub ratio
{
	my ($label, $values, $base, $unit, @target) = @_;
	my $factor = $unit eq '%' ? 100 : 1;

	figure($label, [ $factor * median($values) / median($base) ], $unit, @target);
	return;
}

# Save the rows as NAME.tsv, from which plots/NAME.gp draws NAME.svg.  An empty
# row ends one of gnuplot's data sets.
sub plot
{
	my ($name, @rows) = @_;
	my $path = "$ENV{RESULTS}/$name";

	open my $file, '>', "$path.tsv" or die "$path.tsv: $!\n";
	print {$file} @$_ ? join("\t", @$_) : "\n", "\n" for @rows;
	close $file or die "$path.tsv: $!\n";

	system('gnuplot', '-e', "data = '$path.tsv'; picture = '$path.svg'",
		map { "$ENV{BENCH_DIR}/plots/$_.gp" } 'style', $name) == 0
	  or die "could not draw $name.svg\n";
	return;
}

1;
