# The recipes for an incident, for tests, for migrations and for parallel reads
# do what docs/recipes.md says.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('recipes');
my $psql = session($node);
my $recipes = slurp_file('docs/recipes.md');

# The blocks of SQL under a heading
sub blocks
{
	my ($heading) = @_;
	my ($section) = $recipes =~ /^## \Q$heading\E\n(.*?)^## /ms
	  or BAIL_OUT("no recipe \"$heading\"");

	return $section =~ /^```sql\n(.*?)^```$/msg;
}

sql(
	$psql, q{
	CREATE TABLE sent (invoice integer, currency text);
	CREATE PROCEDURE send_invoice(invoice integer, currency text) LANGUAGE plpgsql AS $$
	BEGIN
		IF currency <> 'eur' THEN
			RAISE 'unknown currency %', currency;
		END IF;
		INSERT INTO sent VALUES (invoice, currency);
	END $$;
	CREATE FUNCTION invoice(n integer, currency text, at timestamptz DEFAULT NULL) RETURNS bigint
	RETURN asyncpool.schedule('CALL send_invoice($1, $2)', ROW(n, currency), name => 'invoice',
		run_at => at);
	CREATE PROCEDURE place_order(n integer) LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM invoice(n, 'eur', now() + '1 hour');
	END $$;

	SELECT count(asyncpool.schedule('SELECT 1')) FROM generate_series(1, 20);
	SELECT asyncpool.schedule('SELECT 1', depends_on => ARRAY[invoice(1, 'euro')]),
		invoice(2, 'euro'), invoice(3, 'eur');
	SELECT asyncpool.drain()});

my ($find, $pause, $mend) = blocks('An incident');
is( sql($psql, $find),
	"default|invoice|2|1\nP0001|unknown currency euro|2",
	'the failing kind and its error are found');
sql($psql, $pause);
sql($psql, q{SELECT invoice(4, 'euro')});
sql($psql, $mend);
is( sql(
		$psql, q{
		SELECT asyncpool.wait(ARRAY(SELECT id FROM asyncpool.jobs));
		SELECT string_agg(invoice::text, ' ' ORDER BY invoice) FROM sent;
		SELECT count(*), count(*) FILTER (WHERE pool = 'slow') FROM asyncpool.jobs}),
	"t\n1 2 3 4\n25|3",
	'failed, pending and dependent jobs all succeed, and no job is new');

my ($rolled_back, $committed, $clean_up) = blocks('Testing an application');
is(sql($psql, $rolled_back), 'CALL send_invoice($1, $2)|["7", "eur"]', 'a test sees its job');
is(sql($psql, $committed), "1\nt", 'or has it run early, with no failure');
is(sql($psql, 'SELECT invoice FROM sent WHERE invoice > 4'), 8, 'only the second ran');
sql($psql, $clean_up);
is(sql($psql, 'SELECT count(*) FROM asyncpool.jobs'), 0, 'and none is left');

my $pending = sql($psql, q{SELECT invoice(9, 'eur', now() + '1 day')});
sql($psql, blocks('Migrations with jobs pending'));
is( sql(
		$psql, "SELECT asyncpool.alter_job($pending, run_at => now());
		SELECT asyncpool.wait($pending);
		SELECT command FROM asyncpool.jobs WHERE id = $pending"),
	"1\nt\nCALL send_bill(\$1, \$2)",
	'a pending job follows the migration');

sql($psql, 'CREATE TABLE ledger AS SELECT n AS account, 1.0 AS amount FROM generate_series(1, 100) n');
my ($export, $read) = split /\n\n/, (blocks('Parallel reads on one snapshot'))[0], 2;
sql($psql, $export);
sql($node, 'UPDATE ledger SET amount = 2');
is(sql($psql, $read), '100.0', 'jobs read the exported snapshot, and not a later write');

done_testing();
