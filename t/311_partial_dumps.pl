# Dumps and restores that leave something out.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use PostgreSQL::Test::Utils qw(run_command system_or_bail);
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
my $node = new_node('main');
my $original = session($node);

create_ledger($original);
sql($original, q{SELECT asyncpool.create_pool('paused'), asyncpool.stop('paused')});
sql($original, 'SELECT asyncpool.wait(' . schedule_mark($original, 'finished') . ')');
schedule_mark($original, 'pending', q{pool => 'paused'});
my $newest = sql($original, q{SELECT asyncpool.schedule('SELECT 1')});
sql($original, "SELECT asyncpool.remove($newest)");

system_or_bail('pg_dump', '-Fc', '-f', "$folder/dump", '-d', $node->connstr('postgres'));
my @items = split /\n/, (run_command([ 'pg_restore', '--list', "$folder/dump" ]))[0];

sub restore
{
	my ($dbname, @wanted) = @_;

	unlink "$folder/list";
	PostgreSQL::Test::Utils::append_to_file("$folder/list", join "\n", @wanted, '');
	return system_or_bail('pg_restore', "--use-list=$folder/list",
		'-d', $node->connstr($dbname), "$folder/dump");
}

for my $table (qw(job job_state))
{
	my $dbname = "without_$table";
	my $item = qr/TABLE DATA asyncpool $table /;

	sql($original, "CREATE DATABASE $dbname");
	restore($dbname, grep { !/$item/ } @items);
	my $copy = session($node, dbname => $dbname);
	like($copy->attempt('SELECT asyncpool.adopt()')->{stderr},
		qr/ERROR:  55000:.*HINT/s, "adopt() refuses a journal without $table");

	# A job of the copy's own puts a row in both tables.
	my $own = schedule_mark($copy, 'own');
	sql($copy, "SELECT asyncpool.wait($own)");
	cmp_ok($own, '>', $newest, "without $table: the id of a removed job is not given out again");
	is(sqlstate($copy, 'SELECT asyncpool.adopt()'),
		'55000', "without $table: the copy's own jobs do not hide the gap");

	restore($dbname, grep { /$item/ } @items);
	is(sql($copy, 'SELECT asyncpool.adopt()'), 1, "adopt() works once $table is loaded");
	sql($copy, q{SELECT asyncpool.start('paused'); SELECT asyncpool.drain('paused'), asyncpool.drain()});
	is(marks($copy), 'finished own pending', "without $table: each job has run once");
}

# Restores into a database that has a job of its own, with the same id as another.
for my $option (qw(clean data-only))
{
	my $dbname = $option =~ tr/-/_/r;

	sql($original, "CREATE DATABASE $dbname");
	my $copy = session($node, dbname => $dbname);
	sql($copy, 'CREATE EXTENSION asyncpool');
	create_ledger($copy);
	schedule_mark($copy, 'own', q{name => 'own', run_at => '2200-01-01'});

	$node->command_checks_all([ 'pg_restore', "--$option", '-d', $dbname, "$folder/dump" ],
		0, [qr/^$/], [qr/^$/], "pg_restore --$option");
	is(sql($copy, 'SELECT asyncpool.adopt()'), 1, "--$option: adopt() finds the pending job");
	sql($copy, q{SELECT asyncpool.start('paused'); SELECT asyncpool.drain('paused'), asyncpool.drain()});
	is(marks($copy), 'finished pending', "--$option: each job has run once");
	is( sql($copy, q{SELECT status FROM asyncpool.jobs WHERE name = 'own'}),
		$option eq 'clean' ? '' : 'delayed',
		"--$option: what becomes of the database's own job");
}

# An empty table is not a missing one.
sql($original, 'CREATE DATABASE unstarted; CREATE DATABASE unstarted_copy');
sql($node,
	q{CREATE EXTENSION asyncpool; SELECT asyncpool.schedule('SELECT 1', run_at => '2200-01-01')},
	dbname => 'unstarted');
system_or_bail('pg_dump', '-f', "$folder/unstarted", '-d', $node->connstr('unstarted'));
sql($node, "\\i $folder/unstarted", dbname => 'unstarted_copy');
is(sql($node, 'SELECT asyncpool.adopt()', dbname => 'unstarted_copy'),
	1, 'a journal in which no job has ended is complete');

sql($original,
	'CREATE ROLE keeper LOGIN; ALTER DATABASE postgres OWNER TO keeper; ALTER TABLE ledger OWNER TO keeper');
for my $usage ('REVOKE USAGE ON SCHEMA asyncpool FROM keeper', 'GRANT USAGE ON SCHEMA asyncpool TO keeper')
{
	sql($original, $usage);
	$node->command_checks_all(
		[ 'pg_dump', '--schema-only', '--username=keeper', 'postgres' ],
		0, [qr/CREATE EXTENSION IF NOT EXISTS asyncpool.*CREATE TABLE public.ledger/s], [qr/^$/],
		"the database's owner can dump the schema after $usage");
}

done_testing();
