# The drain rate of commands other than a lone INSERT.
use strict;
use warnings;

use List::Util qw(pairkeys);

use Bench::Measure qw(interleave scaled);
use Bench::Pool qw(jobs_sql pool_drain);
use Bench::Report qw(figure heading ratio);

my $jobs = scaled(100_000);

my $PROCEDURE = <<~'SQL';
	CREATE PROCEDURE store(i integer) LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO sink(n) VALUES (i);
	END $$
	SQL

my @cases = (
	'A call of a PL/pgSQL procedure that inserts the row' =>
	  { goal => 60, setup => $PROCEDURE, submit => jobs_sql($jobs, q{'CALL store($1)', i}) },
	'Two statements, each inserting a row' => {
		goal => 50,
		submit => jobs_sql(
			$jobs,
			q{'INSERT INTO sink(n) VALUES ($1); INSERT INTO sink(n) VALUES ($2)', ROW(2 * i - 1, 2 * i)}),
		rows => 2 * $jobs
	},
	'An `INSERT` that fails a constraint, and is logged' =>
	  { goal => 50, setup => 'ALTER TABLE sink ADD CHECK (n < 0)', rows => 0 });
my %cases = @cases;

sub trial
{
	my ($name) = @_;

	return $name => sub { pool_drain($jobs, $cases{$name}->%*) };
}

my $results = interleave(usual => sub { pool_drain($jobs) }, map { trial($_) } pairkeys @cases);

heading('Other commands');
figure('A lone `INSERT`', $results->{usual}{rate}, 'jobs/s');
for my $name (pairkeys @cases)
{
	figure($name, $results->{$name}{rate}, 'jobs/s');
	ratio('… of that rate', $results->{$name}{rate}, $results->{usual}{rate},
		'%', 'at least' => $cases{$name}{goal});
}
