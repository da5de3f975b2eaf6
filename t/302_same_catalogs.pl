# A fresh installation and one that is updated from 1.0 are identical.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(:all);
use Test::More;

my %preparations = (
	plain => '',
	generous => q{
		ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO alice;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO alice;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO alice;});

sub install
{
	my ($node, $dbname, $kind, $clause) = @_;

	sql($node, "CREATE DATABASE $dbname");
	return sql($node, "$preparations{$kind} CREATE EXTENSION asyncpool $clause",
		dbname => $dbname);
}

sub description
{
	my ($node, $dbname) = @_;

	return [ split /\n/, sql($node, '\i t/upgrade/describe.sql', dbname => $dbname) ];
}

my $old = release_node('main');
install($old, "updated_$_", $_, q{VERSION '1.0'}) for keys %preparations;
my $released = description($old, 'updated_plain');
my $node = restart_upgraded($old);

install($node, 'frozen', 'plain', q{VERSION '1.0'});
is_deeply(description($node, 'frozen'), $released, 'the script of 1.0 is as released');

for my $kind (sort keys %preparations)
{
	sql($node, 'ALTER EXTENSION asyncpool UPDATE', dbname => "updated_$kind");
	install($node, "fresh_$kind", $kind, '');
	is_deeply(
		description($node, "updated_$kind"),
		description($node, "fresh_$kind"),
		"the catalogs agree, with $kind default privileges");
}
is( sql($node, q{SELECT extversion FROM pg_extension WHERE extname = 'asyncpool'},
		dbname => 'updated_plain'),
	'1.1',
	'both are at 1.1');

is( sql(
		$node, q{
		SELECT relname FROM pg_class
		WHERE relnamespace = 'asyncpool'::regnamespace AND relkind IN ('r', 'S')
			AND has_table_privilege('alice', oid, 'INSERT, UPDATE, DELETE, TRUNCATE')},
		dbname => 'updated_generous'),
	'',
	'default privileges open no table to writing');
is( sql(
		$node, q{
		SELECT pg_describe_object(classid, objid, 0)
		FROM (SELECT tableoid, oid FROM pg_proc WHERE pronamespace = 'asyncpool'::regnamespace
			  UNION ALL
			  SELECT tableoid, oid FROM pg_class
			  WHERE relnamespace = 'asyncpool'::regnamespace AND relkind <> 'i') AS o(classid, objid)
		WHERE (classid, objid) NOT IN (SELECT classid, objid FROM pg_depend WHERE deptype IN ('e', 'i'))},
		dbname => 'updated_plain'),
	'',
	'the update leaves nothing outside the extension');

done_testing();
