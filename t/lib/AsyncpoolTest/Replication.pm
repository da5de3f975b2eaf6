# A subscription, named "everything", to all tables of the database "postgres".

package AsyncpoolTest::Replication;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(session sql literal poll_until poll_sql);
use AsyncpoolTest::Server qw(log_entries);
use Carp;

use parent 'Exporter';

our @EXPORT_OK = qw(subscribe catch_up switch_to_binary unsubscribe);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# subscribe(SUBSCRIBER, PUBLISHER, OPTION...): returns once every table is
# copied.  The subscription disables itself at its first error.
sub subscribe
{
	my ($subscriber, $publisher, @options) = @_;

	sql($publisher, 'CREATE PUBLICATION everything FOR ALL TABLES');
	sql($subscriber,
		    'CREATE SUBSCRIPTION everything CONNECTION '
		  . literal($publisher->connstr('postgres'))
		  . ' PUBLICATION everything WITH ('
		  . join(', ', 'disable_on_error', @options) . ')');

	my $errors = catch_up($subscriber, $publisher);
	croak "the subscription stopped:\n$errors" if $errors;
	return;
}

# catch_up(SUBSCRIBER, PUBLISHER): wait until all that is committed has been
# applied, and return ''; or, if the subscription stops, the subscriber's errors.
sub catch_up
{
	my ($subscriber, $publisher) = @_;
	my ($here, $there) = (session($subscriber), session($publisher));

	# This commit takes those of jobs to the disk, from where they are sent.
	sql($there, q{SELECT pg_logical_emit_message(true, 'test', '')});
	my $lsn = sql($there, 'SELECT pg_current_wal_flush_lsn()');
	my $state = poll_until(
		'the subscriber to catch up',
		sub {
			my $state = sql(
				$here, q{
				SELECT CASE WHEN NOT bool_and(subenabled) THEN 'stopped'
					WHEN bool_and(srsubstate = 'r') THEN 'streaming' END
				FROM pg_subscription, pg_subscription_rel});

			return $state if $state ne 'streaming';
			return sql(
				$there, qq{
				SELECT 'current' FROM pg_stat_replication
				WHERE application_name = 'everything' AND replay_lsn >= '$lsn'});
		});

	return $state eq 'current' ? '' : join "\n", 'stopped',
	  grep { /ERROR/ } log_entries($subscriber, 0);
}

# switch_to_binary(SUBSCRIBER, PUBLISHER): returns once changes are sent so.
sub switch_to_binary
{
	my ($subscriber, $publisher) = @_;

	sql($subscriber, 'ALTER SUBSCRIPTION everything SET (binary)');
	return poll_sql(
		$publisher, q{
		SELECT count(*) = 1 FROM pg_stat_activity
		WHERE backend_type = 'walsender' AND query ~ 'START_REPLICATION.*binary'});
}

sub unsubscribe
{
	my ($subscriber) = @_;

	return sql($subscriber, 'DROP SUBSCRIPTION everything');
}

1;
