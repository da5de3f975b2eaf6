# A chain and a fan-in of 500,000 jobs are canceled when their root fails, and
# run when it succeeds.  Any step that took quadratic time would not end.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', conf => "max_wal_size = 2GB\nautovacuum = off");
my $size = 500_000;

sql(
	$s, q{
	CREATE TABLE divisor AS SELECT 0 AS n;

	CREATE FUNCTION chain(root bigint, size integer) RETURNS bigint LANGUAGE plpgsql AS $$
	BEGIN
		FOR n IN 1..size LOOP
			root := schedule('SELECT', depends_on => ARRAY[root]);
		END LOOP;
		RETURN root;
	END
	$$;

	CREATE FUNCTION fan_in(root bigint, size integer) RETURNS bigint
		RETURN schedule('SELECT', depends_on =>
			ARRAY(SELECT schedule('SELECT', depends_on => ARRAY[root]) FROM generate_series(2, size)))}
);
my $memory = 'SELECT memory_bytes FROM stat_server';
my $counters = 'SELECT jobs_succeeded, jobs_failed, jobs_canceled FROM stat_pools';

# A job with one dependency fits in 256 bytes; each more takes 32.
my %bytes = (chain => 256, fan_in => 256 + 32);

for my $shape (qw(chain fan_in))
{
	sql($s, 'UPDATE divisor SET n = 0; SELECT stop(), stat_reset()');
	my $idle = sql($s, $memory);
	my $root = schedule($s, 'SELECT 1 / n FROM divisor', "name => 'the root'");
	my $with_root = sql($s, $memory);
	my $last = sql($s, "SELECT $shape($root, $size)");

	cmp_ok((sql($s, $memory) - $with_root) / $size,
		'<=', $bytes{$shape}, "$shape: shared memory per pending job");
	is(sql($s, "SELECT prioritize($last, 1)"),
		$size + 1, 'priority reaches the root');

	sql($s, 'SELECT start()');
	is(outcome($s, $last), 'canceled AP001', 'so does its failure the end');
	like(job($s, $last, 'error_message'), qr/the root/, 'which names the root');
	poll_sql($s, 'SELECT queue_depth FROM stat_pools', 0);
	is(sql($s, $counters), "0|1|$size", 'each job is canceled once');

	sql($s, 'UPDATE divisor SET n = 1; SELECT stat_reset()');
	is(sql($s, "SELECT retry($root)"), $size + 1, 'all are retried');
	is(outcome($s, $last), 'ok', 'the last one runs');
	is(sql($s, $counters), ($size + 1) . '|0|0', 'after all the others');
	becomes_cmp($s, $memory, '<', $idle + 1_000_000,
		'the memory is given back');
}

done_testing();
