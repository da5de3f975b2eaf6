# CREATE DATABASE ... TEMPLATE copies jobs, but does not run them twice.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Original qw(:all);
use Test::More;

my $node = new_node('main', extension => 0, preload => 1);

sql($node, 'CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE DATABASE shop');
my $original = session($node, dbname => 'shop');
sql($original, 'CREATE EXTENSION asyncpool');
populate($original);
my $contents = contents($original);
$original->quit;

sql($node, 'CREATE DATABASE copy TEMPLATE shop');
my $copy = session($node, dbname => 'copy');
is_inert($copy);
is(contents($copy), $contents, 'ids, owners, edges and settings are kept');
adopts($copy);

$original = session($node, dbname => 'shop');
is(marks($original), 'done', 'the original is untouched');
runs_its_jobs($original, 'the original');

# A cron entry that is due fires in the original, and in a copy once adopted.
sql(
	$original, q{
	CREATE TABLE tick (place name);
	SELECT asyncpool.cron('tick', '2 seconds', 'INSERT INTO tick VALUES (current_database())')}
);
$original->quit;
sql($node, 'CREATE DATABASE later TEMPLATE shop');
$node->restart;

my $fired_here = 'SELECT count(*) > 0 FROM tick WHERE place = current_database()';
my $later = session($node, dbname => 'later');
sql($later, 'SELECT * FROM asyncpool.cron_jobs');
sql($node, 'TRUNCATE tick', dbname => 'shop');
poll_sql($node, $fired_here, 't', dbname => 'shop');
is(sql($later, $fired_here), 'f', 'a copied cron entry does not fire');
sql($later, 'SELECT asyncpool.adopt()');
becomes($later, $fired_here, 't', 'until it is adopted');

done_testing();
