# Maintenance that locks or rewrites the journal delays jobs, but fails none and
# holds up no other database.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Load;
use Test::More;

my $node = new_node('main', preload => 1);

my $load = AsyncpoolTest::Load->start($node);
for my $table (qw(job job_state))
{
	for my $command (
		"REINDEX TABLE asyncpool.$table",
		"REINDEX TABLE CONCURRENTLY asyncpool.$table",
		"CLUSTER asyncpool.$table USING ${table}_pkey",
		"VACUUM FULL asyncpool.$table",
		"CREATE INDEX CONCURRENTLY ON asyncpool.$table ((id + 1))")
	{
		is(session($node)->attempt($command)->{stderr}, '', $command);
		$load->await(20);
	}
}
is(session($node)->attempt('REINDEX SCHEMA asyncpool')->{stderr}, '', 'REINDEX SCHEMA');
$load->await(20);
$load->finish('under maintenance');

my $admin = session($node);
my $observer = session($node);
my $gate = gate($node);
my $long_wait = q{
	SELECT count(*) > 0 FROM pg_locks
	WHERE locktype = 'relation' AND NOT granted AND waitstart < clock_timestamp() - interval '300ms'};

sub outcomes
{
	my (@ids) = @_;
	my $ids = 'ARRAY[' . join(', ', @ids) . ']';

	return sql(
		$observer, qq{
		SELECT asyncpool.wait($ids, raise_error => false) \\gset
		SELECT string_agg(concat_ws(':', status, attempts, error_code), ' ' ORDER BY id)
		FROM asyncpool.jobs WHERE id = ANY ($ids)});
}

# A job that has read the journal must still record its outcome, while the
# administrator's command stands in line for the same table.
my $finished = sql($observer, q{SELECT asyncpool.schedule('SELECT 1')});
outcomes($finished);
for my $command (map { ("REINDEX TABLE asyncpool.$_", "CLUSTER asyncpool.$_ USING ${_}_pkey") }
	qw(job job_state))
{
	my $id = sql(
		$observer, qq{
		SELECT asyncpool.schedule('SELECT asyncpool.result_json($finished); @{[ $gate->command ]};
			SELECT asyncpool.schedule(''SELECT 1'', task => ''follow-up'')')});
	$gate->await;
	$admin->start($command);
	poll_until("$command to end or wait",
		sub { $admin->is_done || sql($observer, $long_wait) eq 't' });
	$gate->release;
	is($admin->finish->{stderr} . outcomes($id), 'ok:1', "$command beside a running job");
	$gate->hold;
}

# The pool's one worker records the first job, and then reads the second.
sql(
	$admin, q{
	SELECT asyncpool.create_pool('single', max_workers => 1);
	CREATE TABLE contested ();
	CREATE DATABASE one; CREATE DATABASE two;
	ALTER DATABASE postgres SET lock_timeout = '20ms'});
for my $table (qw(job job_state))
{
	for my $ending ('SELECT 1', 'SELECT 1 / 0')
	{
		my @ids = map { sql($observer, "SELECT asyncpool.schedule(\$\$$_\$\$, pool => 'single')") }
		  "SET lock_timeout = 0; @{[ $gate->command ]}; RESET lock_timeout; $ending", 'SELECT 1';

		$gate->await;
		sql($admin, "BEGIN; LOCK asyncpool.$table");
		$gate->release;
		poll_sql($observer, $long_wait);
		sql($admin, 'COMMIT');
		is(outcomes(@ids), ($ending =~ /0/ ? 'failed:1:22012' : 'ok:1') . ' ok:1',
			"lock_timeout does not apply to $table after $ending");
		$gate->hold;
	}
}
sql($admin, 'BEGIN; LOCK contested');
is(outcomes(sql($observer, q{SELECT asyncpool.schedule('TABLE contested')})),
	'failed:1:55P03', "it does apply to the job's own statements");
sql($admin, 'COMMIT; ALTER DATABASE postgres RESET lock_timeout');

# Three databases with a cron entry each, and the default number of worker slots
my %sessions = map { $_ => session($node, dbname => $_) } qw(postgres one two);

sub ticks
{
	my ($dbname, $count) = @_;
	my $before = sql($sessions{$dbname}, 'SELECT count(*) FROM tick');

	poll_sql($sessions{$dbname}, "SELECT count(*) >= $before + $count FROM tick");
	return sql($sessions{$dbname}, 'SELECT count(*) - count(DISTINCT job) FROM tick');
}

sql(
	$_, q{
	CREATE EXTENSION IF NOT EXISTS asyncpool;
	CREATE TABLE tick (job bigint);
	SELECT asyncpool.cron('tick', '1 second', 'INSERT INTO tick VALUES (asyncpool.current_job())')}
) for values %sessions;
for my $table (qw(cron_entry job job_state))
{
	sql($sessions{$_}, "BEGIN; LOCK asyncpool.$table") for qw(one two);
	is(ticks('postgres', 3), 0, "cron goes on while two other databases have $table locked");
	sql($sessions{$_}, 'COMMIT') for qw(one two);
}
for my $dbname (qw(one two))
{
	ticks($dbname, 1);
	is(sql($sessions{$dbname}, q{SELECT error_message FROM asyncpool.jobs WHERE status = 'failed'}),
		'', "and resumes in \"$dbname\", where no job failed");
}

done_testing();
