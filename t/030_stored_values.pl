# Stored values under other locales, and after a dump has changed every OID and
# attribute number.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

# In this locale a period separates thousands.
my $folder = PostgreSQL::Test::Utils::tempdir();
PostgreSQL::Test::Utils::system_or_bail('localedef', '--charmap=ISO-8859-1',
	'--inputfile=es_AR', "$folder/es_AR");
$ENV{LOCPATH} = $folder;

my $node = new_node('main');
my $psql = session($node);
my $argentine = q{settings => '{"lc_monetary": "es_AR"}'};

sql(
	$psql, q{
	SET search_path = public, asyncpool;
	CREATE TYPE bill AS (amounts money[])});
is( sql(
		$psql, qq{
		SELECT result_json(spawn(
			'SELECT \$1::numeric AS a, (\$2).amounts[1]::numeric AS b, current_setting(''lc_monetary'')',
			ROW(12::money, ROW('{1234.5}')::bill), $argentine))}),
	'[{"a": 12.00, "b": 1234.50, "current_setting": "es_AR"}]',
	'money reaches a job that has another lc_monetary');
is( sql(
		$psql, qq{
		SELECT result_json(spawn('SELECT \$1::money::numeric AS a', args_json => '[12.5]', $argentine))}),
	'[{"a": 12.50}]',
	'so does a JSON number that is taken as money');

my $id = sql($psql, "SELECT schedule('SELECT 12::money AS a, ROW(13::money) AS b', $argentine)");
is(sql($psql, "SELECT a::numeric FROM result($id) AS t(a money, b text)"),
	'12.00', 'and comes back from it');
is( sql($psql, "SELECT result_json($id)"),
	'[{"a": "$12.00", "b": {"f1": "$13.00"}}]',
	"as JSON, it is in the reader's format");
is( sql(
		session($node), q{
		SET lc_monetary = 'es_AR';
		SELECT m::numeric FROM asyncpool.result(asyncpool.spawn('SELECT 12.5')) AS t(m money)}),
	'12.50',
	'a number that a column list takes as money keeps its amount');

# The type exists in every build, but has values only in those with libxml.
if (sqlstate($psql, q{SELECT '<a/>'::xml}) ne '0A000')
{
	is( sql(
			$psql, q{
			SELECT spawn('SELECT $1', '<a/><b/>'::xml, settings => '{"xmloption": "document"}') AS id \gset
			SET xmloption = document;
			SELECT * FROM result(:id) AS t(x xml)}),
		'<a/><b/>',
		'an XML fragment is not held to xmloption');
}

# Each table's row is the argument of a pending job, named after the table.
my %changes = (
	plain => [ '', '', '{"id": 1, "qty": 7, "price": 30}' ],
	altered_before => [
		'DROP qty, ADD discount int', '', '{"id": 1, "price": 30, "discount": null}'
	],
	altered_after =>
	  [ '', 'DROP price, ADD discount int', '{"id": 1, "qty": 7, "discount": null}' ],
	renamed_before => [ 'RENAME price TO cost', '', '42804' ]);

sql($psql, "CREATE TYPE mood AS ENUM ('calm'); SELECT create_pool('later'); SELECT stop('later')");
$id = sql($psql, q{SELECT schedule($$SELECT ROW(ARRAY['calm'::mood], 1) AS v$$)});
sql($psql, "SELECT wait($id)");
for my $table (sort keys %changes)
{
	sql(
		$psql, qq{
		CREATE TABLE $table (old int, id int, qty int, price int);
		ALTER TABLE $table DROP old;
		SELECT schedule('SELECT \$1 AS v', ROW(1, 7, 30)::$table, name => '$table', pool => 'later')});
	sql($psql, "ALTER TABLE $table $changes{$table}[0]") if $changes{$table}[0];
}

sql($psql, 'CREATE DATABASE copy');
$node->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'postgres' ], 'pg_dump');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'copy', "$folder/dump" ],
	'pg_restore');

my $copy = session($node, dbname => 'copy');
sql($copy, "ALTER TABLE $_ $changes{$_}[1]") for grep { $changes{$_}[1] } sort keys %changes;
sql(
	$copy, q{
	SET search_path = public, asyncpool;
	SELECT adopt();
	SELECT start('later');
	SELECT wait(array_agg(id), raise_error => false) FROM jobs});

for my $table (sort keys %changes)
{
	is( sql(
			$copy, qq{
			SELECT coalesce(error_code, result_json(id) -> 0 ->> 'v')
			FROM jobs WHERE name = '$table'}),
		$changes{$table}[2],
		"a restored argument: $table");
}
is( sql($copy, "SELECT result_json($id)"),
	'[{"v": {"f1": ["calm"], "f2": 1}}]',
	'a restored record finds the types of its fields');

done_testing();
