# How busy the scheduler's one lock is during a drain, seen from outside.
#
# Code in src/scheduler runs only under the lock, so perf's samples in it are a lower
# bound.  Adding its callers in src/shared, and the taking and releasing of
# every LWLock in the server, errs the other way.
use strict;
use warnings;

use Time::HiRes qw(sleep);

use Bench::Measure qw(interleave scaled wait_for);
use Bench::Pool qw(drain jobs_sql pool_database);
use Bench::Report qw(figure heading);
use Bench::Server qw(check_sink value);

my $HERTZ = 4999;
my $PROFILE = "$ENV{WORK}/perf.data";
my $WORKERS = q{pg_stat_activity WHERE backend_type = 'asyncpool worker'};
my $jobs = scaled(100_000);

sub functions_in
{
	my ($layer) = @_;

	return map { / [Tt] (\S+)/ ? ($1 => 1) : () } qx{nm "$ENV{WORK}"/tree/src/$layer/*.o};
}

my %core = functions_in('scheduler');
my %shared = functions_in('shared');

sub full_pool
{
	my $db = pool_database();

	$db->do('SELECT asyncpool.stop()');
	$db->do(jobs_sql($jobs));
	return $db;
}

sub profile
{
	my $db = full_pool();
	my ($all, $lower, $upper) = (0) x 3;

	system(qw(perf record --quiet --all-cpus --no-buildid --event=cpu-clock),
		"--freq=$HERTZ", "--output=$PROFILE",
		qw(-- psql -Xq -o /dev/null bench), map { "-cSELECT asyncpool.$_()" } qw(start drain)) == 0
	  or die "perf cannot record: run as root, or set kernel.perf_event_paranoid to 0\n";
	check_sink($db, $jobs);

	for my $sample (qx{perf script --input="$PROFILE" --fields=comm,ip,sym,dso})
	{
		my ($function, $file) = $sample =~ /^\s*postgres\s+\S+ (.*) \((.*)\)$/ or next;
		my $ours = $file =~ /asyncpool\.so$/;

		$all++;
		$lower++ if $ours && $core{$function};
		$upper++ if $ours ? $core{$function} || $shared{$function} : $function =~ /^LWLock/;
	}
	die "perf found no samples in the scheduler\n" unless $lower;
	return {
		lower => 100 * $lower / $all,
		upper => 100 * $upper / $all,
		held => 1e9 * $lower / $HERTZ / $jobs
	};
}

# A process that does not know the name of a tranche shows it as "extension".
sub wait_events
{
	my $db = full_pool();
	my ($all, $waiting) = (0, 0);

	$db->do('SELECT asyncpool.start()');
	wait_for($db, "count(*) > 0 FROM $WORKERS");
	do
	{
		my ($workers, $asleep) = $db->selectrow_array(<<~"SQL");
			SELECT count(*), count(*) FILTER (
				WHERE wait_event_type = 'LWLock' AND wait_event ~* '^(asyncpool|extension)')
			FROM $WORKERS
			SQL
		$all += $workers;
		$waiting += $asleep;
		sleep 0.005;
	} while (value($db, 'SELECT ready FROM asyncpool.stat_pools'));
	drain($db);
	check_sink($db, $jobs);
	return { share => 100 * $waiting / $all };
}

my ($perf, $waits) = interleave(perf => \&profile, waits => \&wait_events)->@{qw(perf waits)};

heading(q{The scheduler's lock});
figure(q{Server's processor time in the scheduler's core, under the lock}, $perf->{lower}, '%');
figure('… with its callers and all LWLock operations', $perf->{upper}, '%');
figure('Time in the core per job', $perf->{held}, 'ns');
figure('Rate at which that alone would fill the lock', [ map { 1e9 / $_ } $perf->{held}->@* ], 'jobs/s');
figure(q{Workers' time asleep waiting for the lock}, $waits->{share}, '%');
