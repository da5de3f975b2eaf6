# Jobs for outside workers, and the conditions under which they are measured.
package Bench::Handlers;

use strict;
use warnings;

use Exporter qw(import);

use Bench::Measure qw(scaled);
use Bench::Pool qw(hold_snapshot pool_database);
use Bench::Report qw(number ratio);

our @EXPORT_OK = qw(handler_database enqueue_sql under_conditions report_conditions);

my $BACKLOG = scaled(900_000);

sub handler_database
{
	my $db = pool_database();

	$db->do("SELECT asyncpool.alter_pool('default', queue_capacity => 2000000)");
	return $db;
}

sub enqueue_sql
{
	my ($jobs) = @_;

	return "SELECT count(asyncpool.enqueue('insert', jsonb_build_object('n', i))) "
	  . "FROM generate_series(1, $jobs) i";
}

# Call the trial with a session: as usual, under an old snapshot, and with a
# backlog.  It enqueues as many jobs as it takes, and returns a hash of rates.
sub under_conditions
{
	my ($trial) = @_;
	my %rates;

	for my $condition (qw(usual snapshot backlog))
	{
		my $db = handler_database();
		my $snapshot = $condition eq 'snapshot' && hold_snapshot();

		if ($condition eq 'backlog')
		{
			$db->do($_) for enqueue_sql($BACKLOG), 'CHECKPOINT';
		}
		my $found = $trial->($db);
		$rates{"$_ $condition"} = $found->{$_} for keys %$found;
	}
	return \%rates;
}

sub report_conditions
{
	my ($rates, $key) = @_;

	ratio("… $_->[1]", $rates->@{ "$key $_->[0]", "$key usual" }, '%', 'at least' => 80)
	  for [ backlog => 'with a backlog of ' . number($BACKLOG) ],
	  [ snapshot => 'under an old snapshot' ];
	return;
}

1;
