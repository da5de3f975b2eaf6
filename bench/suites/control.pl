# Acting on a million jobs at once, while a client submits a job to another
# pool every 5 ms.  Linear means that a job costs at most twice as much as it
# does among a tenth as many.
use strict;
use warnings;

use List::Util qw(pairkeys pairs);

use Bench::Measure qw(interleave scaled wait_for);
use Bench::Pgbench qw(while_repeating);
use Bench::Pool qw($JOB pool_database);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(check_equal value);

my ($few, $many) = (scaled(100_000), scaled(1_000_000));
my $ids = 'ARRAY(SELECT id FROM bulk)';
my @operations = (
	'`prioritize()`' => "SELECT asyncpool.prioritize($ids, 1)",
	'Reading all of `jobs`' => q{SELECT count(j) FROM asyncpool.jobs j WHERE pool = 'bulk'},
	'`cancel()`' => "SELECT asyncpool.cancel($ids)",
	'`retry()`' => "SELECT asyncpool.retry($ids)");
my $heartbeat = <<~'SCRIPT';
	SELECT asyncpool.schedule('INSERT INTO sink(n) VALUES (micros())');
	\sleep 5 ms
	SCRIPT

sub operate
{
	my ($db, $jobs) = @_;
	my %figures;

	wait_for($db, 'count(*) > 0 FROM sink');
	for my $operation (pairs @operations)
	{
		my ($label, $sql) = @$operation;
		my $began = value($db, 'SELECT micros()');
		check_equal("jobs in $label", value($db, $sql), $jobs);
		my $ended = value($db, 'SELECT micros()');

		wait_for($db, "max(n) > $ended FROM sink");
		$figures{"$label cost"} = ($ended - $began) / $jobs;
		$figures{"$label gap"} = value($db, <<~"SQL");
			SELECT max(n - previous) / 1e3
			FROM (SELECT n, lag(n) OVER (ORDER BY n) FROM sink) AS t(n, previous)
			WHERE n > $began AND previous <= $ended
			SQL
	}
	return \%figures;
}

sub trial
{
	my ($jobs) = @_;
	my $db = pool_database();

	$db->do(q{SELECT asyncpool.create_pool('bulk')});
	$db->do(q{SELECT asyncpool.stop('bulk')});
	$db->do(<<~"SQL");
		CREATE TEMP TABLE bulk AS
		SELECT asyncpool.schedule($JOB, i, pool => 'bulk') AS id FROM generate_series(1, $jobs) i
		SQL
	return while_repeating($heartbeat, sub { operate($db, $jobs) });
}

my ($small, $large) =
  interleave(small => sub { trial($few) }, large => sub { trial($many) })->@{qw(small large)};

heading('Acting on ' . number($many) . ' jobs');
for my $label (pairkeys @operations)
{
	figure("$label, per job", $large->{"$label cost"}, 'µs');
	ratio('… against ' . number($few) . ' jobs',
		$large->{"$label cost"}, $small->{"$label cost"}, '×', 'at most' => 2);
	figure('… longest gap between the starts of other jobs',
		$large->{"$label gap"}, 'ms', under => 250);
}
