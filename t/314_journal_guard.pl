# Who may write the journal with SQL, and what a change of its owner does.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use Test::More;

my $node = new_node('main', extension => 0, preload => 1);
my $admin = session($node);

create_ledger($admin);
sql(
	$admin, q{
	CREATE ROLE installer SUPERUSER;
	CREATE ROLE heir;
	CREATE ROLE alice LOGIN;
	CREATE ROLE writer LOGIN IN ROLE pg_read_all_data, pg_write_all_data;
	GRANT SET ON PARAMETER session_replication_role TO writer;
	SET ROLE installer;
	CREATE EXTENSION asyncpool;
	GRANT USAGE ON SCHEMA asyncpool TO alice;
	RESET ROLE});
is(sqlstate($admin, 'TRUNCATE asyncpool.job, asyncpool.job_state, asyncpool.cron_entry'),
	'00000', 'tables without rows can be truncated');

sql($admin, q{SELECT asyncpool.create_pool('paused'), asyncpool.stop('paused')});
sql($admin, 'SELECT asyncpool.wait(' . schedule_mark($admin, 'finished') . ')');
my $pending = schedule_mark($admin, 'pending', q{pool => 'paused', dedupe_key => 'key'});
sql($admin, q{SELECT asyncpool.cron('entry', '100 years', 'SELECT 1')});

my @tables = split /\n/, sql(
	$admin, q{
	SELECT attrelid::regclass, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum = 1
	WHERE relnamespace = 'asyncpool'::regnamespace AND relkind = 'r' ORDER BY relname});
my $writer = session($node, user => 'writer');

for my $mode (qw(origin replica local))
{
	sql($_, "SET session_replication_role = $mode") for $writer, $admin;
	for (@tables)
	{
		my ($table, $column) = split /\|/;

		is( join(' ',
				map { sqlstate($writer, $_) } "UPDATE $table SET $column = $column",
				"INSERT INTO $table TABLE $table",
				"DELETE FROM $table",
				"MERGE INTO $table USING (SELECT) s ON true WHEN MATCHED THEN DELETE",
				"\\copy $table FROM /dev/null"),
			'42501 42501 42501 42501 42501',
			"$mode: pg_write_all_data cannot write $table");
	}
	for my $table (qw(job job_state pool cron_entry))
	{
		like($admin->attempt("$_ asyncpool.$table")->{stderr},
			qr/ERROR:  55000:.*HINT/s, "$mode: a superuser cannot $_ $table")
		  for 'TRUNCATE', 'DELETE FROM';
	}
}
sql($admin, 'RESET session_replication_role');
is( sqlstate($admin, 'TRUNCATE ledger, ' . join ', ', map { s/\|.*//r } @tables),
	'55000', 'nor truncate every table at once');
is(sqlstate($admin, "UPDATE asyncpool.job SET name = 'renamed' WHERE id = $pending"),
	'00000', 'the owner can update a row');

# Each round needs a new block of ids.
my $user = session($node, user => 'alice');

sub takes_jobs
{
	my ($task) = @_;

	is( $user->attempt(
			qq{
			BEGIN;
			SELECT count(asyncpool.schedule('SELECT 1')) FROM generate_series(1, 5000);
			ROLLBACK;
			SELECT asyncpool.schedule(@{[ mark($task) ]}) AS id \\gset
			SELECT asyncpool.wait(:id)})->{stdout},
		"5000\nt",
		"$task: an open session goes on scheduling");
	return;
}
takes_jobs('installed');
sql($admin, 'REASSIGN OWNED BY installer TO heir; DROP OWNED BY installer; DROP ROLE installer');
takes_jobs('reassigned');
sql($admin, 'ALTER TABLE asyncpool.job OWNER TO CURRENT_USER');
takes_jobs('split');
sql($admin, 'REASSIGN OWNED BY heir TO CURRENT_USER; DROP OWNED BY heir; DROP ROLE heir');
takes_jobs('returned');

$node->restart;
is( sql($node, q{SELECT asyncpool.schedule('SELECT 1', dedupe_key => 'key')}),
	$pending, 'the pending job is still there');
sql($node, "SELECT asyncpool.start('paused'); SELECT asyncpool.wait($pending)");
is(marks($node), 'finished installed pending reassigned returned split', 'each job ran once');

done_testing();
