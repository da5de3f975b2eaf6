# A job that uses a foreign table commits as durably as a session would.  The
# server names a synchronous standby that never comes, so such a commit waits.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $s) = job_node('main', init => { allows_streaming => 1 },
	conf => "synchronous_standby_names = 'absent'\n"
	  . 'synchronous_commit = local');
my $waiting = q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'};

sql(
	$s, qq{
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '@{[ $node->host ]}', port '@{[ $node->port ]}',
			dbname 'postgres', options '-c synchronous_commit=local');
	CREATE USER MAPPING FOR CURRENT_USER SERVER other;
	SELECT create_pool('one', max_workers => 1);
	ALTER ROLE CURRENT_USER SET synchronous_commit = on});

sub succeeds_at_once
{
	my ($name, $command, @arguments) = @_;
	my $id = schedule($s, $command, "pool => 'one'", @arguments);

	return becomes($s, "SELECT status($id)", 'ok', $name);
}

succeeds_at_once('our own foreign table does not count', 'SELECT count(*) FROM jobs');

# The worker has looked at the catalogs by now.
sql($s, q{CREATE FOREIGN TABLE far (v text) SERVER other OPTIONS (table_name 'sink')});
succeeds_at_once('nor does one that the job leaves alone', q{SELECT put('near')});
succeeds_at_once('a job may opt out', q{INSERT INTO far VALUES ('hasty')},
	q{settings => '{"synchronous_commit": "off"}'});

my $id = schedule($s, q{INSERT INTO far VALUES ('far')}, "pool => 'one'");
becomes($s, $waiting, 1, 'a job that writes a foreign table waits for the standby');
is(sql($s, "SELECT status($id)"), 'running', 'and has not ended meanwhile');
sql($s, q{ALTER SYSTEM SET synchronous_standby_names = ''});
$node->reload;
is(outcome($s, $id) . ' ' . traces($s), 'ok near hasty far', 'then it ends');

done_testing();
