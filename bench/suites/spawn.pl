# A round trip to another session and back with a result.
use strict;
use warnings;

use Bench::Measure qw(call_time interleave);
use Bench::Pool qw(pool_database);
use Bench::Report qw(figure heading ratio);
use Bench::SqlPeers qw(dblink_database);

sub round_trip
{
	my ($db, $call) = @_;

	return { time => call_time($db, "ASSERT (SELECT n = 1 FROM $call AS t(n integer))", 1) };
}

my ($ours, $peer) = interleave(
	ours => sub { round_trip(pool_database(), q{asyncpool.result(asyncpool.spawn('SELECT 1'))}) },
	peer => sub { round_trip(dblink_database(1), q{dblink('1', 'SELECT 1')}) })->@{qw(ours peer)};

heading('Futures');
figure(q{`result(spawn('SELECT 1'))`}, $ours->{time}, 'µs');
figure('`dblink` on an open connection', $peer->{time}, 'µs');
ratio('Speed against `dblink`', $peer->{time}, $ours->{time}, '×', 'at least' => 2);
