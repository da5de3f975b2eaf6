# psycopg 3, asyncpg and node-postgres over TCP, directly and through PgBouncer
# in transaction mode.  The programs in t/clients do the same things, each in
# its driver's way, and must see the same.

use strict;
use warnings FATAL => 'all';

use AsyncpoolPrograms qw(output_of start_pgbouncer);
use AsyncpoolTest qw(:all);
use JSON::PP qw(decode_json);
use Test::More;

my %clients = (
	psycopg => [ '/usr/bin/python3', 't/clients/psycopg_client.py' ],
	asyncpg => [ '/usr/bin/python3', 't/clients/asyncpg_client.py' ],
	'node-postgres' => [ 'node', 't/clients/node_client.js' ]);

my ($true, $false) = (JSON::PP::true, JSON::PP::false);
my %expected = (
	transactions => ['committed'],
	json_arguments => [
		{ number => 42, text => "IT'S", day => '2024-02-29', nothing => undef }
	],
	row_arguments => [ { number => 42, bytes => '00ff' } ],
	options => [ { priority => 7, work_mem => '9MB' } ],
	ids => [ ($true) x 5 ],
	control => [ $false, 1, 1, 'canceled', 1 ],
	graph => 21,
	errors => [ 'ZZ001', 'no stock', 'Reorder.', '55000' ],
	notifications => [ 'ok', 'failed' ]);

my $node = new_node('clients', conf => "listen_addresses = '127.0.0.1'");

sql(
	$node, q{
	CREATE ROLE app LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO app;
	CREATE TABLE sink (note text);
	ALTER TABLE sink OWNER TO app});

# Every transaction gets a new server connection, so nothing can come to
# depend on the session that submitted a job.
my %urls = (direct => $node->port, PgBouncer => start_pgbouncer($node, 'server_lifetime = 0'));
$_ = "postgresql://app\@127.0.0.1:$_/postgres" for values %urls;

my @pids = split /\n/,
  output_of('psql', '-XAt', ('--command=SELECT pg_backend_pid()') x 2,
	$urls{PgBouncer});
isnt($pids[0], $pids[1], 'PgBouncer changes the backend between transactions');

for my $client (sort keys %clients)
{
	for my $route (sort keys %urls)
	{
		sql($node, 'TRUNCATE sink');

		my $seen = decode_json(
			output_of(@{ $clients{$client} }, $urls{$route}, $urls{direct}));

		is_deeply($seen->{$_}, $expected{$_}, "$client, $route: $_")
		  for sort keys %expected;
	}
}

done_testing();
