# Handler jobs, signals and unfinished batches survive a dump, and run after
# adopt().

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql(
	$s, q{
	CREATE TABLE t AS SELECT i AS id, 0 AS n FROM generate_series(1, 1000) i;
	ALTER TABLE t ADD PRIMARY KEY (id);
	SELECT asyncpool.create_pool('slow', rate_limit => 20)});
my $batches = sql(
	$s, q{
	SELECT asyncpool.schedule_batches('t', 'UPDATE t SET n = n + 1 WHERE id BETWEEN $1 AND $2',
		batch_rows => 10, pool => 'slow')});
poll_sql($s, 'SELECT sum(n) >= 30 FROM t');
sql($s, q{SELECT asyncpool.stop('slow')});

my $handled = sql($s, q{SELECT asyncpool.enqueue('mail', '{"to": "a"}')});
my $early = sql($s, "SELECT asyncpool.expect('early', depends_on => '{$handled}')");
my $late = sql($s, q{SELECT asyncpool.expect('late')});
sql($s, q{SELECT asyncpool.signal('early', '1')});
my $token = sql($s, q{SELECT token FROM asyncpool.claim('{mail}')});

my $dump = $node->basedir . '/dump';
sql($s, 'CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'dump');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'restored' ], 'restore');

my $copy = session($node, dbname => 'restored');
is(sql($copy, q{SELECT count(*) FROM asyncpool.claim('{mail}')}), 0, 'a copy has nothing to claim');
sql($copy, 'SELECT asyncpool.adopt()');
is(sql($copy, "SELECT asyncpool.complete($token, raise_error => false)"),
	"{$token}", "the original's token is stale there");
is( sql(
		$copy, q{
		SELECT id, payload, asyncpool.complete(token) FROM asyncpool.claim('{mail}')}),
	qq[$handled|{"to": "a"}|{}],
	'after adoption the job can be claimed and completed');
is(sql($copy, "SELECT asyncpool.result_json($early)"), 1, 'an early signal was kept');
is(sql($copy, q{SELECT asyncpool.signal('late', '2')}), 't', 'another is still expected');
is(sql($copy, "SELECT asyncpool.result_json($late)"), 2, 'and gives its result');

sql($copy, q{SELECT asyncpool.alter_pool('slow', rate_limit => 0), asyncpool.start('slow')});
becomes($copy, "SELECT asyncpool.status($batches)", 'ok', 'the batches finish');
is(sql($copy, 'SELECT min(n), max(n) FROM t'), '1|1', 'having met each row once');

done_testing();
