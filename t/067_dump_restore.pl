# pg_dump and pg_restore, into a cluster whose roles have other OIDs.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Original qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
my $source = new_node('source', extension => 0);
my $target = new_node('target', extension => 0, preload => 1);

sql(
	$source, q{
	CREATE ROLE alice LOGIN;
	CREATE ROLE bob LOGIN;
	CREATE ROLE keeper LOGIN;
	CREATE DATABASE shop OWNER keeper});
my $original = session($source, dbname => 'shop');
sql($original, 'CREATE EXTENSION asyncpool');
populate($original);

# The OIDs of alice and bob belong to others here.
sql(
	$target, q{
	CREATE ROLE mallory LOGIN;
	CREATE ROLE keeper LOGIN;
	CREATE ROLE bob LOGIN;
	CREATE ROLE alice LOGIN;
	CREATE DATABASE shop});

$source->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/shop", 'shop' ], 'pg_dump');
$target->command_checks_all(
	[ 'pg_restore', '-j4', '--exit-on-error', '-d', 'shop', "$folder/shop" ],
	0, [qr/^$/], [qr/^$/], 'pg_restore');

$target->restart;
my $copy = session($target, dbname => 'shop');
is_inert($copy);
is(contents($copy), contents($original), 'ids, owners, edges and settings are kept');

my $highest = sql($original, 'SELECT max(id) FROM asyncpool.jobs');
my $own = sql($copy,
	q{SET ROLE bob;
	  SELECT asyncpool.schedule('SELECT 1', dedupe_key => 'once');
	  RESET ROLE});
cmp_ok($own, '>', $highest, 'a new job has a new id, and no unadopted match');
sql($copy, "SELECT asyncpool.wait($own)");

adopts($copy);
$target->restart;
is( session($target, dbname => 'shop')->attempt('SELECT * FROM asyncpool.jobs')->{stderr},
	'',
	'adoption lasts through a restart');

# A job whose owner is gone must neither break a dump nor pass to another role.
sql(
	$original, q{
	CREATE ROLE leaver LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO leaver;
	SET ROLE leaver;
	SELECT asyncpool.schedule('SELECT 1', name => 'orphan', run_at => now() + '1h');
	RESET ROLE;
	DROP OWNED BY leaver;
	DROP ROLE leaver});
sql($target, 'CREATE DATABASE plain');
$source->command_ok([ 'pg_dump', '-f', "$folder/plain", 'shop' ], 'a plain dump');
$target->command_ok(
	[ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-1', '-f', "$folder/plain", 'plain' ],
	'restores in one transaction');
is( sql(
		$target, q{
		SELECT count(*), count(r.oid) FROM asyncpool.jobs j
		LEFT JOIN pg_roles r ON r.rolname = j.owner WHERE j.name = 'orphan'},
		dbname => 'plain'),
	'1|0',
	"a dropped role's job belongs to nobody");

# The database's owner may read its tables, but not other roles' jobs.
sql($original,
	'GRANT USAGE ON SCHEMA asyncpool TO keeper; ALTER TABLE ledger OWNER TO keeper');
my @as_keeper = ('pg_dump', '-U', 'keeper', '-d', $source->connstr('shop'));
my ($dump, $complaint) = PostgreSQL::Test::Utils::run_command(\@as_keeper);
like($complaint, qr/permission denied|lack SELECT privilege/, 'a dump of the journal needs rights');
unlike($dump, qr/INSERT INTO/, 'and shows no command without them');

($dump, $complaint) = PostgreSQL::Test::Utils::run_command(
	[ @as_keeper, '--exclude-table-data=asyncpool.*' ]);
is($complaint, '', 'the owner can dump without the journal');
like($dump, qr/CREATE EXTENSION IF NOT EXISTS asyncpool.*^done\talice$/ms,
	'which has the extension and the data');
unlike($dump, qr/INSERT INTO|yearly/, "and nobody's commands");

runs_its_jobs($original, 'the original');

done_testing();
