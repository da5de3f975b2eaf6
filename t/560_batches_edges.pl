# schedule_batches(): rows that could be in two batches, or in none.
use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('batches_edges');
my $db = session($node);

sub increment
{
	my ($table) = @_;

	return sql($db, qq{
		SELECT asyncpool.schedule_batches('$table',
			'UPDATE $table SET n = n + 1 WHERE k BETWEEN \$1 AND \$2', '{k}', batch_rows => 3)});
}

sub counts
{
	my ($table, $id) = @_;

	sql($db, "SELECT asyncpool.wait($id)");
	return sql($db, "SELECT n, count(*) FROM $table GROUP BY n ORDER BY n");
}

sql($db, q{
	CREATE TABLE parent (k integer PRIMARY KEY, n integer DEFAULT 0);
	CREATE TABLE child (PRIMARY KEY (k)) INHERITS (parent);
	INSERT INTO parent SELECT generate_series(1, 10);
	INSERT INTO child SELECT generate_series(1, 10)});
is(counts('parent', increment('parent')), '1|20', 'keys that an inheritance child repeats');

sql($db, q{
	CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
	CREATE TABLE words (k text COLLATE caseless NOT NULL, n integer DEFAULT 0);
	CREATE UNIQUE INDEX ON words (k COLLATE "C");
	INSERT INTO words SELECT regexp_split_to_table('aAbBcCdDeE', '')});
is(counts('words', increment('words')), '1|10', 'keys that only the index tells apart');

my ($inserter, $laggard) = (session($node), session($node));
sql($db, 'CREATE TABLE t (k integer PRIMARY KEY, n integer DEFAULT 0); INSERT INTO t VALUES (1)');
sql($inserter, 'BEGIN; INSERT INTO t VALUES (2)');
sql($laggard, 'BEGIN; UPDATE t SET n = 0');
my $id = increment('t');
becomes($db, "SELECT wait_event FROM asyncpool.jobs JOIN pg_stat_activity USING (pid) WHERE id = $id",
	'virtualxid', 'planning waits for open writers');
sql($inserter, 'COMMIT');
sql($db, 'UPDATE t SET n = 0 WHERE k = 2; INSERT INTO t VALUES (3)');
sql($laggard, 'COMMIT');
is(counts('t', $id), "0|1\n1|2", "an open writer's row is covered even if it has since been updated");

sql($db, q{UPDATE parent SET n = 0; SELECT asyncpool.limit_role('default', max_queued => 2)});
is(counts('parent', increment('parent')), '1|20', 'planning keeps within max_queued');

done_testing();
