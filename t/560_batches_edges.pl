# schedule_batches(): rows that could be in two batches, or in none.
use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(create_collation);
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

create_collation($db, 'caseless', q{locale = 'und-u-ks-level2', deterministic = false});
sql($db, q{
	CREATE TABLE words (k text COLLATE caseless NOT NULL, n integer DEFAULT 0);
	CREATE UNIQUE INDEX ON words (k COLLATE "C");
	INSERT INTO words SELECT regexp_split_to_table('aAbBcCdDeE', '')});
is(counts('words', increment('words')), '1|10', 'keys that only the index tells apart');

sql($db, q{UPDATE parent SET n = 0; SELECT asyncpool.limit_role('default', max_queued => 2)});
is(counts('parent', increment('parent')), '1|20', 'planning keeps within max_queued');

done_testing();
