# Clients submit, cancel, retry, remove, prioritize and roll back random graphs
# while processes are terminated and killed, the server is stopped in every mode
# and standbys are promoted.  Then the jobs' own effects are checked.
#
#   TORTURE_FAULTS  how many faults; the default is one of each kind
#   TORTURE_JOBS    how many jobs, over which the faults are spread evenly
#   TORTURE_SEED    decides the order of the faults, each step of the clients, and
#                   whether the library is preloaded; the timing is left to chance
#
# The SQL is in torture/.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(:all);
use AsyncpoolTest::Torture::Clients;
use AsyncpoolTest::Torture::Faults;
use FindBin;
use List::Util qw(shuffle);
use Test::More;

my @severe = AsyncpoolTest::Torture::Faults->severe;
my @mild = AsyncpoolTest::Torture::Faults->mild;
my $round = @severe + @mild;

my $seed = $ENV{TORTURE_SEED} || 1 + int rand 1_000_000;
my $fault_count = $ENV{TORTURE_FAULTS} || $round;
my $job_count = $ENV{TORTURE_JOBS} || 36_000;
my $start = time;

diag "TORTURE_SEED=$seed";
srand $seed;
my @script = map { (shuffle(@severe), shuffle(@mild)) } 0 .. $fault_count / $round;

my $node = new_node(
	'primary',
	preload => $seed % 2,
	init => { allows_streaming => 1 },
	conf => join "\n",
	'asyncpool.log_failures = off',
	'asyncpool.history_max_jobs = ' . (10 * $job_count),
	'max_prepared_transactions = 10',
	'max_worker_processes = 10',
	'max_wal_size = 256MB',
	'wal_keep_size = 512MB',
	'wal_retrieve_retry_interval = 50ms');
sql($node, "\\i '$FindBin::RealBin/torture/workload.sql'");

# A run of 64 jobs or more keeps its counts in memory until it leaves the history.
my $memory = q{
	SELECT memory_bytes - 256 * (SELECT count(*) FROM asyncpool.tasks WHERE jobs >= 64)
	FROM asyncpool.stat_server};
my $idle_memory = sql($node, $memory);
my $clients = AsyncpoolTest::Torture::Clients->new($seed);
my $faults = AsyncpoolTest::Torture::Faults->new($node, $clients);

# Let the queues run empty, and see that nothing is left behind.
sub audit
{
	my ($when) = @_;
	my $admin = session($faults->primary);

	$clients->wind_down($faults->primary);
	becomes(session($faults->primary, user => $_), 'CALL finish_errands()', 0,
		"$when: ${_}'s handler and signal jobs can be finished")
	  for qw(alice bob);
	becomes(
		$admin,
		'SELECT sum(queue_depth + blocked + delayed + ready + running + busy_workers)
		 FROM asyncpool.stat_pools', 0, "$when: the queues run empty")
	  or diag sql(
		$admin, q{
		SELECT * FROM asyncpool.stat_pools;
		SELECT id, status, wait_reason, blocked_by, serial_key FROM asyncpool.jobs
		WHERE finished_at IS NULL ORDER BY id LIMIT 20});

	sql($admin, q{SELECT asyncpool.remove(array(SELECT id FROM asyncpool.jobs WHERE task = 'spawned'))});
	becomes_cmp($admin, $memory, '<', $idle_memory + 32768,
		"$when: shared memory is given back");

	my $gate = gate($faults->primary);
	my $slots = sql($admin, 'SELECT max_workers FROM asyncpool.stat_server');

	sql(
		$admin, qq{
		SELECT asyncpool.create_pool('audit', min_workers => $slots, if_not_exists => true);
		SELECT asyncpool.spawn('@{[ $gate->command ]}', pool => 'audit', task => 'spawned')
		FROM generate_series(1, $slots)});
	$gate->waiting_becomes($slots, "$when: every worker slot can be filled");
	becomes($admin, workers_agree(), 'agree', "$when: the views count those workers");
	$gate->release;
	return;
}

my %injected;

for my $number (1 .. $fault_count)
{
	my $fault = $script[ $number - 1 ];

	$clients->run_until($faults->primary, $job_count * $number / $fault_count);
	note sprintf '%4d s, %7d jobs: %s', time - $start, $clients->jobs, $fault;
	$faults->inject($fault);
	$injected{$fault}++;
	audit("after $number faults")
	  if $number % $round == 0 || $number == $fault_count;
}

is($faults->unprovoked_crashes, 0, 'the server crashed only when it was made to');
is(join("\n", grep { defined } ($clients->surprises)[ 0 .. 4 ]),
	'', 'no client got an unexpected error');

my $checker = session($faults->primary);
sql($checker, 'SET synchronous_commit = local; ' . $clients->record_as_sql);
sql($checker, "\\i '$FindBin::RealBin/torture/checks.sql'");

my @verdicts = split /\n/, sql($checker,
	'SELECT rule, cardinality(offenders), offenders[1:5] FROM verdict ORDER BY number');
for my $verdict (@verdicts)
{
	my ($rule, $count, $examples) = split /\|/, $verdict;

	is($count, 0, $rule) or diag sql(
		$checker, qq{
		SELECT 'for example $examples';
		SELECT to_jsonb(o) FROM outcome o WHERE job = ANY ('$examples');
		SELECT to_jsonb(l) FROM lineage l WHERE job = ANY ('$examples');
		SELECT to_jsonb(c) FROM command c WHERE job = ANY ('$examples')});
}

# A run in which nothing happened would satisfy every rule.
is( sql(
		$checker, q{
		SELECT count(*) FILTER (WHERE status = 'ok') > count(*) / 2
			AND array_agg(DISTINCT status) @> '{failed,canceled,skipped,unknown}'
			AND bool_or(retried) AND avg(retried::integer) < 0.2
			AND EXISTS (SELECT FROM awaited)
		FROM outcome}),
	't',
	'most jobs succeeded, and some ended in every other way');

is( sql(
		$checker, q{
		SELECT array_agg(DISTINCT status) @> '{ok,failed}'
		FROM relative WHERE job IN (SELECT parent FROM relative)}),
	't',
	'some parents succeeded, and some failed');

is( sql(
		$checker, q{
		SELECT count(DISTINCT signal IS NULL) FROM errand_outcome WHERE status = 'ok'}),
	2,
	'some handler jobs succeeded, and some signals arrived');

is(sql($checker, 'SELECT count(*) > 0 FROM visit'), 't', 'some jobs ran under a limit');

note "faults: ", join ', ', map { "$_ $injected{$_}" } sort keys %injected;
note 'clients: ', $clients->summary;
note 'jobs: ', $clients->jobs, ' acknowledged; ', sql(
	$checker, q{
	SELECT string_agg(count || ' ' || status, ', ' ORDER BY count DESC)
	FROM (SELECT replace(status, 'unknown', 'removed') AS status, count(*)
		  FROM outcome GROUP BY 1) totals});
note 'in ', time - $start, ' s';

done_testing();
