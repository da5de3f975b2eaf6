# The drain rate beside every peer's, and the chart of them.
use strict;
use warnings;

use List::Util qw(pairkeys reduce);

use Bench::Measure qw(interleave median scaled);
use Bench::NodePeers qw(@NODE_PEERS peer_drain peer_label);
use Bench::Pool qw(jobs_sql pool_drain);
use Bench::Report qw(figure heading number plot ratio);
use Bench::SqlPeers qw(bare_loop dblink_drain pgq_drain skip_locked_drain);

my $usual = 'asyncpool';
my $distinct = 'asyncpool, every command different';
my $chain = 'asyncpool, a single chain';
my $loop = 'SKIP LOCKED loop';
my $pgq = 'PgQ, 500 jobs a transaction';
my $bare = 'Bare INSERT; COMMIT loop';
my @durable = ($loop, map { peer_label($_) } @NODE_PEERS);
my ($jobs, $snapshot_jobs) = (scaled(100_000), scaled(10_000));

sub node_trial
{
	my ($peer) = @_;

	return peer_label($peer) => sub { peer_drain($peer, scaled(30_000)) };
}

my @trials = (
	$bare => sub { bare_loop(2 * $jobs) },
	$usual => sub { pool_drain(2 * $jobs) },
	$distinct => sub {
		pool_drain($jobs,
			submit => jobs_sql($jobs, q{format('INSERT INTO sink(n) VALUES (%s)', i)}));
	},
	$chain => sub { pool_drain(scaled(50_000), parents => 'SELECT i - 1 WHERE i > 1') },
	$pgq => sub { pgq_drain($jobs) },
	'dblink, 16 connections, not durable' => sub { dblink_drain(scaled(20_000)) },
	$loop => sub { skip_locked_drain(scaled(50_000)) },
	(map { node_trial($_) } @NODE_PEERS),
	"$loop, " . number($snapshot_jobs) . ' jobs, old snapshot' =>
	  sub { skip_locked_drain($snapshot_jobs, old_snapshot => 1) });

my $results = interleave(@trials);
my %rates = map { $_ => $results->{$_}{rate} } keys %$results;
my $fastest = reduce { median($rates{$a}) >= median($rates{$b}) ? $a : $b } @durable;

heading('Beside the peers');
figure($_, $rates{$_}, 'jobs/s') for pairkeys @trials;
ratio("$usual / fastest durable peer that ends jobs singly ($fastest)",
	@rates{ $usual, $fastest }, '×', 'at least' => 9);
ratio("$usual / $pgq", @rates{ $usual, $pgq }, '×');
ratio("$usual / bare loop", @rates{ $usual, $bare }, '%', 'at least' => 55);
ratio("$distinct / that peer", @rates{ $distinct, $fastest }, '×', 'at least' => 2.5);
ratio("$chain / that peer", @rates{ $chain, $fastest }, '×', 'at least' => 2);
figure("WAL per job: $_", $results->{$_}{wal}, 'bytes') for $usual, $pgq, @durable;

plot('rates',
	map { [ $_, median($rates{$_}), number(median($rates{$_})), /^asyncpool/ ? 1 : 8 ] }
	  pairkeys @trials);
