# A million jobs, no two with the same command and every tenth failing, leave the
# memory of every process as it was after the first hundred thousand.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(:all);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $batch = 20_000;
my $allowed_growth_kb = 2048;
my $node = new_node(
	'main',
	conf => join "\n",
	'asyncpool.log_failures = off',
	'max_wal_size = 4GB');
my $submitter = session($node);

sql($submitter,
	q{SELECT asyncpool.alter_pool('default', min_workers => 2, max_workers => 2)});

sub run_jobs
{
	my ($first, $last) = @_;

	for (my $n = $first; $n < $last; $n += $batch)
	{
		sql(
			$submitter, qq{
			SELECT count(asyncpool.schedule(format('SELECT %s / %s', n, n % 10)))
			FROM generate_series($n, $n + $batch - 1) n;
			SELECT asyncpool.drain()});
	}
	return;
}

# Memory that is the process's own: neither shared nor a mapped file.
sub private_kb
{
	my ($pid) = @_;

	return (slurp_file("/proc/$pid/status") =~ /^RssAnon:\s*(\d+)/m)[0];
}

my $shared = 'SELECT memory_bytes / 1024 FROM asyncpool.stat_server';

run_jobs(0, 100_000);
my %role = (
	$submitter->pid => 'the submitter',
	(map { $_ => 'the launcher' } pids_of($submitter, 'launcher')),
	(map { $_ => 'a worker' } pids_of($submitter, 'worker')));
my %warm = map { $_ => private_kb($_) } keys %role;
my $warm_shared = sql($submitter, $shared);

note 'the other 900,000 took ',
  seconds_for(sub { run_jobs(100_000, 1_000_000) }), ' s';

is(sql($submitter, 'SELECT jobs_succeeded, jobs_failed FROM asyncpool.stat_pools'),
	'900000|100000', 'all jobs have ended');
is(sql($submitter, 'SELECT workers_started FROM asyncpool.stat_pools'),
	2, 'in the same two workers');
for my $pid (sort keys %role)
{
	my $now = private_kb($pid);

	note "$role{$pid}: $warm{$pid} kB, then $now kB";
	cmp_ok($now - $warm{$pid}, '<', $allowed_growth_kb, "$role{$pid} has not grown");
}
cmp_ok(sql($submitter, $shared) - $warm_shared, '<', 64, 'nor has shared memory');

done_testing();
