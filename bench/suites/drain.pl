# The headline: how fast a backlog of one-row inserts drains, and at what cost.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled);
use Bench::Pool qw(pool_drain);
use Bench::Report qw(figure heading number ratio);
use Bench::SqlPeers qw(bare_loop skip_locked_drain);

my $jobs = scaled(200_000);
my $peer_jobs = scaled(50_000);

my ($ours, $peer, $bare) = interleave(
	ours => sub { pool_drain($jobs) },
	peer => sub { skip_locked_drain($peer_jobs) },
	bare => sub { bare_loop($jobs) })->@{qw(ours peer bare)};

heading('Drain rate');
figure('asyncpool, ' . number($jobs) . ' jobs', $ours->{rate}, 'jobs/s');
figure('`SKIP LOCKED` loop, ' . number($peer_jobs) . ' jobs', $peer->{rate}, 'jobs/s');
figure('Bare `INSERT; COMMIT` loop', $bare->{rate}, 'rows/s');
ratio('asyncpool / `SKIP LOCKED`', $ours->{rate}, $peer->{rate}, '×', 'at least' => 9);
ratio('asyncpool / bare loop', $ours->{rate}, $bare->{rate}, '%', 'at least' => 55);
figure('Shared memory per pending job', $ours->{memory}, 'bytes', 'at most' => 256);
figure('WAL per job, submission included', $ours->{wal}, 'bytes', under => 600);
figure('Transaction ids per job', $ours->{xids}, '');
figure('Hours at this rate to use 200 million ids (`autovacuum_freeze_max_age`)',
	[ map { 200e6 / 3600 / $ours->{rate}[$_] / $ours->{xids}[$_] } keys $ours->{rate}->@* ],
	'h');
