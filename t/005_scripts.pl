# Two things that a new user tries: a maintenance script and a query fanned
# out over partitions.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main');

# Each table has a duplicate or not, so that its unique index fails or not.
sql(
	$s, q{
	SELECT format('CREATE TABLE t%s AS SELECT n FROM generate_series(1, 1000) n', t)
	FROM generate_series(1, 30) t \gexec
});
my $script = q{
	\set ON_ERROR_STOP on
	SELECT count(schedule(format('CREATE UNIQUE INDEX CONCURRENTLY ON t%s (n)', t),
		name => 'index on t' || t, task => :'task'))
	FROM generate_series(1, 30) t;
	CALL watch(task(:'task'));
};
my $valid = q{
	SELECT count(*) FROM pg_index JOIN pg_class ON oid = indrelid
	WHERE relname ~ '^t\d+$' AND indisvalid};

my ($status, $stdout, $stderr) =
  $node->psql('postgres', $script, extra_params => ['--set=task=first']);
is($status, 0, 'a script that builds 30 indexes concurrently succeeds');
like($stderr, qr{NOTICE: .*\b30 ?(?:/|of) ?30\b}, 'it shows progress');
is(sql($s, $valid), 30, 'the indexes are valid');

sql($s, 'DROP INDEX t17_n_idx; INSERT INTO t17 VALUES (1)');
($status, $stdout, $stderr) =
  $node->psql('postgres', $script, extra_params => ['--set=task=second']);
is($status, 3, 'when one fails, the script exits with an error');
like(
	$stderr,
	qr/ERROR:  could not create unique index.*is duplicated.*index on t17/s,
	'that gives the cause and names the job');
is(sql($s, $valid), 29 + 29, 'once the others are built');

sql(
	$s, q{
	CREATE TABLE sales (id integer, amount integer) PARTITION BY HASH (id);
	SELECT format('CREATE TABLE sales_%s PARTITION OF sales FOR VALUES WITH (MODULUS 16, REMAINDER %1$s)', p)
	FROM generate_series(0, 15) p \gexec
	INSERT INTO sales SELECT n, n % 100 FROM generate_series(1, 10000) n;

	CREATE FUNCTION total(pause float8, expression text DEFAULT 'amount') RETURNS bigint LANGUAGE plpgsql AS $$
	DECLARE
		ids bigint[];
	BEGIN
		SELECT array_agg(spawn(format('SELECT pg_sleep($1); SELECT sum(%s) FROM %s', expression, inhrelid::regclass),
							   pause, task => 'total', scoped => true))
		INTO ids FROM pg_inherits WHERE inhparent = 'sales'::regclass;
		RETURN (SELECT sum(part) FROM unnest(ids) id, result(id) AS t(part bigint));
	END
	$$});
my $left = q{
	SELECT (SELECT count(*) FROM jobs WHERE task = 'total'),
		(SELECT queue_depth FROM stat_pools),
		(SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep')};

is(sql($s, 'SELECT total(0)'), 495000, 'a function sums 16 partitions');
is(sql($s, $left), '0|0|0', 'and leaves nothing behind');

is(sqlstate($s, "SELECT total(0, '1 / (id - 5000)')"),
	'22012', 'the error of one part reaches the caller');
becomes($s, $left, '0|0|0', 'and the others are gone');

for my $signal (qw(pg_cancel_backend pg_terminate_backend))
{
	my $caller = session($node)->start('SELECT total(600)');

	poll_sql($s, 'SELECT queue_depth = 16 AND running >= 2 FROM stat_pools');
	sql($s, "SELECT $signal(" . $caller->pid . ')');
	like($caller->finish->{sqlstate}, qr/^57/, "$signal() ends the call");
	becomes($s, $left, '0|0|0', 'and nothing is left running');
}

my $id = spawn($s, 'SELECT total(600)');
poll_sql($s, 'SELECT queue_depth = 17 AND running >= 2 FROM stat_pools');
sql($s, "SELECT cancel($id)");
becomes($s, $left, '0|0|0', 'likewise when the caller is a canceled job');

done_testing();
