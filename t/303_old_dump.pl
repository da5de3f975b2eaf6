# Dumps made by version 1.0 restore into the present one, with no error and no
# step but adopt().

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(:all);
use PostgreSQL::Test::Utils ();
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
my $old = release_node('old');
my $new = upgrade_node('new', preload => 1);

$old->command_ok([ 'pg_dump', '-f', "$folder/plain", 'postgres' ], 'a plain dump');
$old->command_ok(
	[ 'pg_dump', '--inserts', '-f', "$folder/inserts", 'postgres' ],
	'a dump whose statements name no columns');
$old->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/archive", 'postgres' ], 'an archive');
$old->stop;

my @psql = ('psql', '-Xq', '-o', '/dev/null', '-v', 'ON_ERROR_STOP=1');
my %restores = (
	plain => [ @psql, '-f', "$folder/plain" ],
	inserts => [ @psql, '-f', "$folder/inserts" ],
	archive => [ 'pg_restore', '-j2', "$folder/archive" ],
	stored => [ @psql, '--single-transaction', '-f', stored_dump() ]);

for my $name (sort keys %restores)
{
	sql($new, 'DROP DATABASE postgres WITH (FORCE); CREATE DATABASE postgres',
		dbname => 'template1');
	$new->command_checks_all([ @{ $restores{$name} }, '-d', 'postgres' ],
		0, [qr/^$/], [qr/^$/], "$name: the restore");
	is( sql($new, q{SELECT extversion FROM pg_extension WHERE extname = 'asyncpool'}),
		'1.1', "$name: the extension is at 1.1");
	has_contents($new, "$name, dormant");
	has_grants($new, $name);

	sql($new, 'SELECT asyncpool.adopt()');
	has_contents($new, "$name, adopted");
	finishes_its_jobs($new, $name);
}

done_testing();
