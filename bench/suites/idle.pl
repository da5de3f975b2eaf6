# What an idle asyncpool costs pgbench's own workload.  Commits are
# asynchronous, so that waiting for the disk hides nothing.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled);
use Bench::Pgbench qw(pgbench);
use Bench::Pool qw(drain jobs_sql pool_database);
use Bench::Process qw(cpu_seconds_during);
use Bench::Report qw(figure heading ratio);
use Bench::Server qw(fresh_database restart_server);

my $seconds = scaled(3);

sub trial
{
	my ($loaded) = @_;

	restart_server($loaded ? (shared_preload_libraries => 'asyncpool') : ());
	my $db = fresh_database();
	if ($loaded)
	{
		pool_database($db)->do(jobs_sql(100));
		drain($db);
	}
	system('pgbench --initialize --init-steps=dtGvp --scale=4 bench 2>/dev/null') == 0
	  or die "could not make pgbench's tables\n";

	my $pids = $db->selectcol_arrayref(
		q{SELECT pid FROM pg_stat_activity WHERE backend_type ^@ 'asyncpool'});
	my $rate;
	my $used = cpu_seconds_during($pids,
		sub { $rate = pgbench('off', '--client=4', '--jobs=2', "--time=$seconds") });

	return { rate => $rate, cpu => 100 * $used / $seconds };
}

my ($with, $without) =
  interleave(without => sub { trial(0) }, with => sub { trial(1) })->@{qw(with without)};

heading('Preloaded and idle');
figure('pgbench without asyncpool', $without->{rate}, 'tps');
figure('pgbench with it', $with->{rate}, 'tps');
ratio('With / without', $with->{rate}, $without->{rate}, '%', 'at least' => 97);
figure(q{Share of a processor used by asyncpool's processes}, $with->{cpu}, '%');
