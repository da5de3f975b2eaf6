# Which commands a worker plans only once, and which every time.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

# Any change to the catalogs, such as ANALYZE makes, empties the cache.
my ($node, $s) = job_node(
	'main',
	conf => qq{
shared_preload_libraries = 'pg_stat_statements'
pg_stat_statements.track = all
pg_stat_statements.track_planning = on
autovacuum = off
});

sql(
	$s, q{
	CREATE EXTENSION pg_stat_statements;
	SELECT create_pool('one', 1, 1);
	CREATE TYPE mood AS ENUM ('glad');
	CREATE TABLE t (n integer, id serial, at timestamptz DEFAULT now(), note text, m mood);
	CREATE PROCEDURE p(n integer) LANGUAGE plpgsql AS 'BEGIN INSERT INTO t VALUES (n); END';
	CREATE FUNCTION stamp() RETURNS timestamptz STABLE LANGUAGE sql AS $$ SELECT 'now'::timestamptz $$;
	CREATE FUNCTION twice(n integer) RETURNS integer STABLE RETURN 2 * n});

my $runs = 100;

# How often INSERTs into t are planned in so many runs of the command.
sub plans_for
{
	my ($command, $settings) = @_;

	$settings //= 'NULL';
	sql(
		$s, qq{
		SELECT pg_stat_statements_reset();
		SELECT wait(array_agg(spawn(@{[ literal($command) ]}, n, pool => 'one', settings => $settings)))
		FROM generate_series(1, $runs) n});
	return sql($s,
		"SELECT sum(plans) FROM pg_stat_statements WHERE query LIKE 'INSERT INTO t %'");
}

cmp_ok(plans_for($_), '<', $runs / 2, "the plan is kept: $_")
  for 'INSERT INTO t VALUES ($1)', 'CALL p($1)',
  q{INSERT INTO t (n, at) VALUES ($1, now() + interval '1 day')},
  q{INSERT INTO t (n, note, m) VALUES ($1, 'due today', 'glad')},
  q{INSERT INTO t (n, id) VALUES (twice($1), nextval('t_id_seq'))};

cmp_ok(
	plans_for(
		'INSERT INTO t VALUES ($1)',
		q{jsonb_build_object('TimeZone', 'Etc/GMT+' || n % 2)}),
	'<',
	$runs / 2,
	'also when jobs from two time zones take turns');

for my $moment ('stamp()', q{'now'}, q{E'n\157w'})
{
	sql($s, 'TRUNCATE t');
	plans_for("INSERT INTO t (n, at) VALUES (\$1, $moment)");
	is(sql($s, 'SELECT count(DISTINCT at) FROM t'),
		$runs, "$moment is each job's own time");
}

# The plans that functions keep for themselves must not keep the time either.
my @bodies = (
	[ sql => q{INSERT INTO t (at) VALUES ('now')} ],
	[ sql => q{SELECT 1; INSERT INTO t (at) VALUES (lower(tstzrange '[NOW,)'))} ],
	[ plpgsql => q{BEGIN INSERT INTO t (at) VALUES (E'n\157w'); END} ],
	[ plpgsql => q{DECLARE v timestamptz; BEGIN v := 'now'; INSERT INTO t (at) VALUES (v); END} ],
	[ plpgsql => q{BEGIN INSERT INTO t (at) VALUES (stamp()); END} ]);
for (@bodies)
{
	my ($language, $body) = @$_;

	sql($s,
		"TRUNCATE t; CREATE OR REPLACE FUNCTION f() RETURNS void LANGUAGE $language AS \$\$$body\$\$");
	plans_for('SELECT f(), $1');
	is(sql($s, 'SELECT count(DISTINCT at) FROM t'),
		$runs, "each job has its own time: $body");
}
sql(
	$s, q{CREATE OR REPLACE FUNCTION f() RETURNS void LANGUAGE plpgsql
	AS $$ BEGIN INSERT INTO t (at) VALUES (least(now(), '2027-01-31')); END $$});
cmp_ok(plans_for('SELECT f(), $1'), '<', $runs / 2, 'a function keeps a plan that has a fixed date');

# Compiling a function again for each job must not keep the old versions.
my $memory = 'SELECT sum(total_bytes) AS bytes FROM pg_backend_memory_contexts';
my @bytes = map {
	sql(
		$s, qq{
		SELECT wait(array_agg(spawn('CALL p(\$1)', n, pool => 'one',
			settings => jsonb_build_object('TimeZone', 'Etc/GMT+' || n % 2))))
		FROM generate_series(1, 1000) n});
	sql($s, "SELECT result_json(spawn('$memory', pool => 'one')) -> 0 -> 'bytes'");
} 1 .. 2;
cmp_ok($bytes[1] - $bytes[0], '<', 50_000, 'forgetting plans frees their memory');

done_testing();
