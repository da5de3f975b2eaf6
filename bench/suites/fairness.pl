# Sharing a stock server's four worker slots between databases and roles.
use strict;
use warnings;

use List::Util qw(max min sum);
use Time::HiRes qw(sleep);

use Bench::Measure qw(interleave median scaled seconds_for);
use Bench::Pool qw($JOB $STAMP_JOB drain jobs_sql pool_database);
use Bench::Report qw(figure heading ratio);
use Bench::Server qw(add_database check_equal check_sink new_session value);

my $DATABASES = 20;
my $ROLES = 10;
my $SECONDS = 3;

# Jobs of 5 ms that record when they ran: more than the server can run in time.
sub add_backlog
{
	my ($db) = @_;

	$db->do('SELECT asyncpool.stop()');
	$db->do(jobs_sql(4000, q{'INSERT INTO sink(n) SELECT micros() FROM pg_sleep(0.005)'}));
	return $db;
}

sub stop_and_count
{
	my ($db) = @_;

	$db->do('SELECT asyncpool.stop()');
	my $rows = value($db, 'SELECT count(*) FROM sink');
	check_equal('rows in sink', $rows,
		value($db, 'SELECT jobs_succeeded FROM asyncpool.stat_pools'));
	return $rows;
}

sub many_databases
{
	my @dbs = @_;

	add_backlog($_) for @dbs;
	my $began = value($dbs[0], 'SELECT micros()');
	$_->do('SELECT asyncpool.start()') for @dbs;
	sleep $SECONDS;
	my $ended = value($dbs[0], 'SELECT micros()');
	$_->do('SELECT asyncpool.stop(wait => false)') for @dbs;
	stop_and_count($_) for @dbs;

	my $in_time = "sink WHERE n BETWEEN $began AND $ended";
	my @done = map { value($_, "SELECT count(*) FROM $in_time") } @dbs;
	my @first = map { value($_, "SELECT coalesce(min(n), $ended) FROM $in_time") } @dbs;
	return {
		fewest => min(@done),
		mean => sum(@done) / @done,
		first => (max(@first) - $began) / 1e3
	};
}

# The pauses let the busy database take its slot back.
sub quiet_database
{
	my $busy = add_backlog(pool_database());
	my $quiet = pool_database(add_database('bench_quiet'));
	my $samples = scaled(8);

	$busy->do('SELECT asyncpool.start()');
	for (1 .. $samples)
	{
		sleep(0.2 + rand 0.1);
		$quiet->do("SELECT asyncpool.schedule($STAMP_JOB, micros())");
		drain($quiet);
	}
	die "the busy database ran out of jobs\n"
	  unless value($busy, 'SELECT ready FROM asyncpool.stat_pools');
	stop_and_count($busy);
	check_equal('quiet jobs', stop_and_count($quiet), $samples);

	my $times = $quiet->selectcol_arrayref('SELECT n / 1e3 FROM sink');
	return { median => median($times), worst => max(@$times) };
}

# One session submits as each role in turn, a job per transaction, while the
# jobs run.
sub roles_in_turn
{
	my ($roles) = @_;
	my $jobs = scaled(50_000);
	my $db = pool_database();

	$db->do('GRANT USAGE ON SCHEMA asyncpool TO PUBLIC; GRANT INSERT ON sink TO PUBLIC');
	$db->do('SET synchronous_commit = off');
	my $seconds = seconds_for(
		sub {
			$db->do(<<~"SQL");
				DO \$body\$ BEGIN
					FOR i IN 1 .. $jobs LOOP
						PERFORM set_config('role', 'role' || 1 + i % $roles, true);
						PERFORM asyncpool.schedule($JOB, i);
						COMMIT;
					END LOOP;
				END \$body\$
				SQL
			drain($db);
		});
	check_sink($db, $jobs);
	return { rate => $jobs / $seconds };
}

my $admin = new_session('postgres');
$admin->do("CREATE ROLE role$_ LOGIN") for 1 .. $ROLES;

my ($quiet, $one, $ten) = interleave(
	quiet => \&quiet_database,
	one => sub { roles_in_turn(1) },
	ten => sub { roles_in_turn($ROLES) })->@{qw(quiet one ten)};

my @dbs = (pool_database(), map { pool_database(add_database("bench$_")) } 2 .. $DATABASES);
my $many = interleave(many => sub { many_databases(@dbs) })->{many};

heading('Sharing four worker slots');
figure("$DATABASES databases with backlogs, $SECONDS s: mean progress", $many->{mean}, 'jobs');
figure('… least progress', $many->{fewest}, 'jobs', over => 0);
figure('… until each has run a job', $many->{first}, 'ms');
figure(q{A quiet database's job beside a busy one starts after, median}, $quiet->{median}, 'ms');
figure('… worst', $quiet->{worst}, 'ms', 'at most' => 250);
figure('One role submitting', $one->{rate}, 'jobs/s');
figure("$ROLES roles submitting in turn", $ten->{rate}, 'jobs/s');
ratio('… against one role', $ten->{rate}, $one->{rate}, '%', 'at least' => 50);
