# Version 1.0 stored rows without the names of their fields.  Such a row works
# while its type is unchanged, and is refused once its fields may have shifted.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
my $node = new_node('main', extension => 0);
my $shift = 'DROP qty, ADD discount int';

# A table for each case, with changes made before and after its row is stored
my %cases = (
	untouched => { price => 30 },
	altered_long_ago => { before => 'DROP old, ADD note text', price => 30 },
	constrained => { before => 'DROP old', after => 'ALTER price SET NOT NULL', price => 30 },
	shifted => { after => $shift, price => 42804 },
	shifted_at_once => { at_once => $shift, price => 42804 },
	widened => { after => 'ADD discount int', price => 42804 });
my @tables = sort keys %cases;

# Stores each row, in an array, as an argument, as a result and in a cron entry.
sub database_at_1_0
{
	my ($name) = @_;

	sql($node, "CREATE DATABASE $name");
	sql($node, "ALTER DATABASE $name SET search_path = public, asyncpool");
	my $psql = session($node, dbname => $name);
	sql(
		$psql, q{
		CREATE EXTENSION asyncpool VERSION '1.0';
		SELECT create_pool('later');
		SELECT stop('later')});

	for my $table (@tables)
	{
		my %alter = map { $_ => $cases{$table}{$_} ? "ALTER TABLE $table $cases{$table}{$_}" : '' }
		  qw(before at_once);
		my $rows = qq{ARRAY[jsonb_populate_record(NULL::$table, '{"qty": 7, "price": 30}')]};

		sql(
			$psql, qq{
			CREATE TABLE $table (old int, qty int, price int);
			$alter{before};
			SELECT schedule('SELECT \$1 AS v', $rows, name => '$table result') AS id \\gset
			SELECT wait(:id);
			BEGIN;
			SELECT schedule('SELECT \$1 AS v', $rows, name => '$table argument', pool => 'later');
			SELECT cron('$table entry', '\@yearly', 'SELECT \$1 AS v', $rows);
			$alter{at_once};
			COMMIT});
	}
	return $psql;
}

sub migrate
{
	my ($psql) = @_;

	sql($psql, "ALTER TABLE $_ $cases{$_}{after}") for grep { $cases{$_}{after} } @tables;
	return;
}

# The price in a job's result, or the SQLSTATE of the attempt to get it
sub price
{
	my ($psql, $job) = @_;
	my $outcome = $psql->attempt("SELECT result_json($job) #> '{0,v,0,price}'");

	return $outcome->{sqlstate} eq '00000' ? $outcome->{stdout} : $outcome->{sqlstate};
}

# check(SESSION, WHEN, KINDS, TABLE => PRICE, ...): undef leaves a table out.
sub check
{
	my ($psql, $when, $kinds, %prices) = @_;

	%prices = ((map { $_ => $cases{$_}{price} } @tables), %prices);
	sql($psql, "SELECT start('later')");
	for my $table (grep { defined $prices{$_} } @tables)
	{
		for my $kind (@$kinds)
		{
			my $job = sql($psql,
				$kind eq 'entry'
				? "SELECT cron_run('$table entry')"
				: "SELECT id FROM jobs WHERE name = '$table $kind'");

			is(price($psql, $job), $prices{$table}, "$when: $table, $kind");
		}
	}
	return;
}

my @all = qw(argument result entry);

my $psql = database_at_1_0('not_updated');
sql($psql, 'VACUUM FREEZE asyncpool.job, asyncpool.job_state, pg_attribute');
migrate($psql);
check($psql, 'still at 1.0', [qw(argument result)]);

$psql = database_at_1_0('migrated_first');
$node->command_ok([ 'pg_dump', '-f', "$folder/dump", 'migrated_first' ], 'pg_dump');
migrate($psql);
sql($psql, 'ALTER EXTENSION asyncpool UPDATE');
check($psql, 'migrated, then updated', \@all);

# The update records the fields, so later changes go by name.
$psql = database_at_1_0('updated_first');
sql($psql, 'ALTER EXTENSION asyncpool UPDATE');
migrate($psql);
check($psql, 'updated, then migrated', \@all, shifted => 30, widened => 30);

# A dump keeps no trace of what was changed before it was made.
sql($node, 'CREATE DATABASE restored');
$psql = session($node, dbname => 'restored');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', "$folder/dump", 'restored' ],
	'restore');
migrate($psql);
sql($psql, 'SET search_path = public, asyncpool; SELECT adopt()');
check($psql, 'restored, then migrated', \@all, shifted_at_once => undef);

done_testing();
