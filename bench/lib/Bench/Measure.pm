# Clocks, rounds and statistics.
package Bench::Measure;

use strict;
use warnings;

use Exporter qw(import);
use List::Util qw(max pairs);
use POSIX qw(ceil);
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

use Bench::Server qw(value);

our @EXPORT_OK = qw(
  scaled now sleep_until seconds_for wait_for interleave median percentile
  wal_position call_time);

# A count, shrunk for smoke runs.
sub scaled
{
	my ($count) = @_;

	return ceil($count * $ENV{SCALE});
}

sub now
{
	return clock_gettime(CLOCK_MONOTONIC);
}

sub sleep_until
{
	my ($time) = @_;

	sleep(max(0, $time - now()));
	return;
}

sub seconds_for
{
	my ($action) = @_;
	my $start = now();

	$action->();
	return now() - $start;
}

sub wait_for
{
	my ($db, $condition) = @_;
	my $deadline = now() + 120;

	until (value($db, "SELECT $condition"))
	{
		die "timed out waiting for: $condition\n" if now() > $deadline;
		sleep 0.01;
	}
	return;
}

# interleave(NAME => TRIAL, ...) runs every trial once a round, so that a slow
# spell of the machine falls on all alike.  A trial returns a hash of figures;
# the result has their values by round in {NAME}{FIGURE}.
sub interleave
{
	my @trials = @_;
	my %results;

	for (1 .. $ENV{ROUNDS})
	{
		for my $trial (pairs @trials)
		{
			my $figures = $trial->value->();
			push @{ $results{ $trial->key }{$_} }, $figures->{$_} for keys %$figures;
		}
	}
	return \%results;
}

sub median
{
	my ($values) = @_;
	my @sorted = sort { $a <=> $b } @$values;

	return ($sorted[ $#sorted / 2 ] + $sorted[ @sorted / 2 ]) / 2;
}

sub percentile
{
	my ($values, $percent) = @_;
	my @sorted = sort { $a <=> $b } @$values;

	return $sorted[ ceil(@sorted * $percent / 100) - 1 ];
}

sub wal_position
{
	my ($db) = @_;

	return value($db, q{SELECT pg_current_wal_insert_lsn() - '0/0'});
}

# Microseconds for one PL/pgSQL statement, repeated inside the server so that
# no client round trip hides a difference.
sub call_time
{
	my ($db, $statement, $seconds) = @_;

	$db->do(<<~"SQL");
		CREATE OR REPLACE FUNCTION call_time(seconds float8) RETURNS float8
		LANGUAGE plpgsql AS \$body\$
		DECLARE
			began bigint := micros();
			calls bigint := 0;
		BEGIN
			WHILE micros() - began < seconds * 1e6 LOOP
				FOR i IN 1 .. 20 LOOP
					$statement;
				END LOOP;
				calls := calls + 20;
			END LOOP;
			RETURN (micros() - began)::float8 / calls;
		END
		\$body\$
		SQL
	value($db, 'SELECT call_time(0.01)');
	return value($db, "SELECT call_time($seconds * $ENV{SCALE})");
}

1;
