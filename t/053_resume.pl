# After a restart, pending and recurring jobs resume by themselves if the library
# is preloaded, and otherwise at the database's first asyncpool call.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main', extension => 0);
my @databases = qw(postgres second);

sql($node, 'CREATE DATABASE second; CREATE DATABASE without_extension');
like(
	session($node)->attempt('CREATE EXTENSION asyncpool')->{stderr},
	qr/shared_preload_libraries/,
	'CREATE EXTENSION says that the library is not preloaded');
sql($node, 'CREATE EXTENSION asyncpool', dbname => 'second');
create_ledger($node, dbname => $_) for @databases;

# Leave a job that was running and its child in each database, across RESTART.
sub interrupt_jobs
{
	my ($restart) = @_;
	my @gates;

	for my $dbname (@databases)
	{
		my $gate = gate($node, dbname => $dbname);

		sql(
			$node, qq{
			TRUNCATE ledger;
			SELECT asyncpool.schedule(@{[ mark('child') ]}, depends_on =>
				ARRAY[asyncpool.schedule(@{[ mark('parent', $gate->command) ]})])},
			dbname => $dbname);
		$gate->await;
		push @gates, $gate;
	}
	$restart->();
	return;
}

# This makes no asyncpool call.
sub resumes
{
	my ($dbname, $name) = @_;

	poll_sql($node, 'SELECT count(*) >= 2 FROM ledger', 't', dbname => $dbname);
	is(marks($node, dbname => $dbname), 'child parent', $name);
	return;
}

# A fast stop would end the gates' sessions and the jobs in no certain order.
sub restart
{
	$node->stop('immediate');
	$node->start;
	return;
}

interrupt_jobs(\&restart);
is(scalar(() = pids_of($node, 'launcher')), 0, 'not preloaded: nothing starts');
is(sql($node, 'SELECT preloaded FROM asyncpool.stat_server'),
	'f', 'stat_server says why');
sql($node, 'SELECT count(*) FROM asyncpool.stat_pools');
resumes('postgres', 'jobs resume at the first call');
sql($node, 'SELECT count(*) FROM asyncpool.jobs', dbname => 'second');
resumes('second', 'in each database');

sub crash
{
	crash_worker($node, (pids_of($node, 'launcher'))[0]);
	return;
}

interrupt_jobs(\&crash);
for my $dbname (@databases)
{
	sql($node, 'SELECT asyncpool.drain()', dbname => $dbname);
	resumes($dbname, "and after a crash, in $dbname");
}
eventually(sub { scalar(() = pids_of($node, 'launcher')) },
	'eq', 1, 'which leaves one launcher');

my $create_entry = q{
	SELECT asyncpool.cron('tick', '1 second',
		'INSERT INTO tick VALUES (pg_postmaster_start_time())')};
sql($node, 'CREATE TABLE tick (server_start timestamptz)');
like(session($node)->attempt($create_entry)->{stderr},
	qr/shared_preload_libraries/, 'cron() says that the library is not preloaded');

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'asyncpool'");
interrupt_jobs(\&restart);
my $position = log_position($node);
resumes($_, "preloaded: jobs resume by themselves in $_") for @databases;
becomes_cmp($node,
	'SELECT count(*) FROM tick WHERE server_start = pg_postmaster_start_time()',
	'>', 0, 'and so do cron entries');
is_deeply([ grep { !/LOG:/ } log_entries($node, $position) ],
	[], 'a database without the extension causes no complaint');
is(sql($node, 'SELECT preloaded FROM asyncpool.stat_server'),
	't', 'stat_server knows');
is(session($node)->attempt($create_entry)->{stderr},
	'', 'cron() has nothing to say');

interrupt_jobs(\&crash);
resumes($_, "preloaded: jobs resume after a crash in $_") for @databases;

done_testing();
