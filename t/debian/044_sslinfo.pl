# sslinfo takes it for granted that a session has a client.  It exists only where
# the server was built with OpenSSL.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use AsyncpoolTest::Server ':all';
use Test::More;

my ($node, $s) = job_node('main');

sql(
	$s, q{
	CREATE EXTENSION sslinfo;
	CREATE ROLE app LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO app});

my $app = session($node, user => 'app');
for my $query (
	'SELECT ssl_is_used(), ssl_version(), ssl_cipher(), ssl_client_cert_present()',
	'SELECT ssl_client_serial(), ssl_client_dn(), ssl_issuer_dn()',
	q{SELECT ssl_client_dn_field('CN'), ssl_issuer_field('CN')},
	'SELECT count(*) FROM ssl_extension_info()')
{
	is( sql($app, 'SELECT result_json(' . schedule($app, $query) . ') -> 0'),
		sql($app, "SELECT to_jsonb(q) FROM ($query) q"),
		"as in a session without SSL: $query");
}
is(crashes($node), 0, 'the server never crashed');

done_testing();
