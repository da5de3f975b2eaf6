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
	my ($jobs, $handler) = @_;

	$handler //= 'insert';
	return "SELECT count(asyncpool.enqueue('$handler', jsonb_build_object('n', i))) "
	  . "FROM generate_series(1, $jobs) i";
}

# Call the trial with a session and the name of a condition: as usual, under an
# old snapshot, and with a backlog, of the given handler or else of its own.  It
# enqueues as many jobs as it takes, and returns a hash of figures.
sub under_conditions
{
	my ($trial, $handler) = @_;
	my %figures;

	for my $condition (qw(usual snapshot backlog))
	{
		my $db = handler_database();
		my $snapshot = $condition eq 'snapshot' && hold_snapshot();

		if ($condition eq 'backlog')
		{
			$db->do($_) for enqueue_sql($BACKLOG, $handler), 'CHECKPOINT';
		}
		my $found = $trial->($db, $condition);
		$figures{"$_ $condition"} = $found->{$_} for keys %$found;
	}
	return \%figures;
}

# The target is that for a rate, unless another is given.
sub report_conditions
{
	my ($figures, $key, @target) = @_;

	@target = ('at least' => 80) unless @target;
	ratio("… $_->[1]", $figures->@{ "$key $_->[0]", "$key usual" }, '%', @target)
	  for [ backlog => 'with a backlog of ' . number($BACKLOG) ],
	  [ snapshot => 'under an old snapshot' ];
	return;
}

1;
