# The rate of a parent's children, all at once and as a chain.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled);
use Bench::Pool qw($JOB jobs_sql pool_database sampled_drain);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(check_sink);

my $jobs = scaled(500_000);

# Time one job that leads to all the others, from its submission until they
# have ended, and sample the shared memory meanwhile.
sub descendants
{
	my ($command, $waits) = @_;
	my $db = pool_database();

	$db->do(<<~'SQL');
		CREATE PROCEDURE link(i integer) LANGUAGE plpgsql AS $$
		BEGIN
			INSERT INTO sink(n) VALUES (i);
			IF i > 1 THEN
				PERFORM asyncpool.schedule('CALL link($1)', i - 1);
			END IF;
		END $$
		SQL
	my ($seconds, $kilobytes) = sampled_drain($db,
		sub {
			$db->do("SELECT asyncpool.schedule(\$job\$$command\$job\$, wait_for_children => $waits)");
		});

	check_sink($db, $jobs);
	return { rate => $jobs / $seconds, memory => $kilobytes };
}

# Each is compared with the same jobs when nothing waits for them.
my %commands = ('Children' => jobs_sql($jobs), 'Chain' => "CALL link($jobs)");
my @trials;

for my $shape (sort keys %commands)
{
	push @trials,
	  "beside $shape" => sub { descendants($commands{$shape}, 'false') },
	  $shape => sub { descendants($commands{$shape}, 'true') };
}
my $results = interleave(@trials);

heading('Children');
for my $shape ('Children', 'Chain')
{
	my ($rate, $usual) = map { $results->{$_}{rate} } $shape, "beside $shape";

	figure("$shape, " . number($jobs) . ' jobs under one parent', $rate, 'jobs/s');
	figure('The same with no parent', $usual, 'jobs/s');
	ratio('… of the rate with no parent', $rate, $usual, '%', 'at least' => 80);
}
ratio('Chain, of the rate of independent jobs', $results->{Chain}{rate},
	$results->{'beside Children'}{rate}, '%', 'at least' => 80);
figure('Chain, most shared memory in use', $results->{Chain}{memory}, 'kB', 'under' => 64);
