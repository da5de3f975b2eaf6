# schedule_batches(): keys, errors, rights, failures, halving and sizes.
use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(create_collation);
use Test::More;

my $node = new_node('batches');
my $db = session($node);
my $increment = 'UPDATE t SET n = n + 1 WHERE k BETWEEN $1 AND $2';

sub call
{
	my ($command, $more) = @_;

	return "SELECT asyncpool.schedule_batches('t', " . literal($command) . ($more ? ", $more)" : ')');
}

sub table
{
	my ($rows, $type, $key) = @_;

	$type //= 'integer';
	$key //= 'i';
	sql($db, qq{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (k $type PRIMARY KEY, n integer NOT NULL DEFAULT 0);
		INSERT INTO t SELECT $key FROM generate_series(1, $rows) i});
	return;
}

# The status and progress with which a job ends.
sub ending
{
	my ($id) = @_;

	sql($db, "SELECT asyncpool.wait($id, raise_error => false)");
	return sql($db, "SELECT status, progress_done, progress_total FROM asyncpool.jobs WHERE id = $id");
}

sub counts
{
	return sql($db, 'SELECT n, count(*) FROM t GROUP BY n ORDER BY n');
}

sub children
{
	my ($id, $condition) = @_;

	return sql($db, "SELECT count(*) FROM asyncpool.jobs WHERE parent = $id AND $condition");
}

sub covers
{
	my ($name, $rows, $command, $more) = @_;

	is(ending(sql($db, call($command, $more))), "ok|$rows|$rows", "$name: counted");
	is(counts(), $rows ? "1|$rows" : '', "$name: each row once");
	return;
}

create_collation($db, 'natural_order', q{locale = 'en-u-kn'});

# Keys, under settings that would spoil their texts.
sql($db, q{
	SET extra_float_digits = -10; SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'});
for my $key (
	[ 'bigint', 'i::bigint * i * i * 1000003' ],
	[ 'uuid', 'md5(i::text)::uuid' ],
	[ 'text COLLATE natural_order', q{chr(65 + i % 2 * 32 + i % 26) || i || ' ,"'} ],
	[ 'varchar(10)', 'i' ],
	[ 'float8', '1 + i * 1e-15::float8' ],
	[ 'timestamptz', q{now() + i * interval '1 day 1 microsecond'} ],
	[ 'integer[]', 'ARRAY[i % 3, NULL, i]' ])
{
	table(500, @$key);
	covers($key->[0], 500, $increment, 'batch_rows => 37');
}
sql($db, 'RESET ALL');

for my $rows (0, 1, 5000)
{
	table($rows);
	covers("$rows rows", $rows, $increment);
}
for my $size (1, 2, 3)
{
	table(12);
	covers("batches of $size", 12, $increment, "batch_rows => $size");
}

table(12);
sql($db, q{SELECT asyncpool.create_pool('tight', max_workers => 1, queue_capacity => 2)});
covers('in a short queue', 12, $increment, q{batch_rows => 2, pool => 'tight'});

for my $index ('k DESC', 'k COLLATE "C"', 'k text_pattern_ops')
{
	table(500, 'text COLLATE natural_order', 'i');
	sql($db, "ALTER TABLE t DROP CONSTRAINT t_pkey; CREATE UNIQUE INDEX ON t ($index)");
	covers("index on $index", 500, $increment, q{key => '{k}', batch_rows => 37});
}

my $by_two = 'UPDATE t SET n = n + 1 WHERE (a, k) BETWEEN ($1, $2) AND ($3, $4)';
sql($db, q{
	DROP TABLE t;
	CREATE TABLE t (k integer, a text, n integer DEFAULT 0, PRIMARY KEY (a, k)) PARTITION BY HASH (k);
	CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO t SELECT i / 7, i % 7 FROM generate_series(1, 500) i});
covers('composite and partitioned', 500, $by_two, 'batch_rows => 37');

my $other = session($node);
my $id;

# Errors at the call.
table(10);
sql($db, q{
	CREATE ROLE alice LOGIN; GRANT USAGE ON SCHEMA asyncpool TO alice;
	CREATE TABLE loose (a integer UNIQUE, b integer NOT NULL);
	CREATE UNIQUE INDEX ON loose (b) WHERE b > 0;
	CREATE VIEW v AS TABLE t; CREATE TEMP TABLE mine (k integer PRIMARY KEY)});
for my $case (
	[ q{'loose', 'SELECT $1, $2'}, '22023' ],
	[ q{'loose', 'SELECT $1, $2', '{a}'}, '22023' ],
	[ q{'loose', 'SELECT $1, $2', '{b}'}, '22023' ],
	[ q{'t', 'SELECT $1, $2', '{nope}'}, '42703' ],
	[ q{'t', 'SELECT $1, $2', '{}'}, '22023' ],
	[ q{'t', 'SELECT $1, $2', '{k,NULL}'}, '22023' ],
	[ q{'t', 'SELECT $1'}, '22023' ],
	[ q{'t', 'SELECT $1, $2, $3'}, '22023' ],
	[ q{'t', 'SELEC $1, $2'}, '42601' ],
	[ q{'t', 'SELECT $1, $2', batch_rows => 0}, '22023' ],
	[ q{'t', 'SELECT $1, $2', batch_time => '0'}, '22023' ],
	[ q{'v', 'SELECT $1, $2'}, '42809' ],
	[ q{'mine', 'SELECT $1, $2'}, '0A000' ])
{
	is(sqlstate($db, "SELECT asyncpool.schedule_batches($case->[0])"), $case->[1], "refuses $case->[0]");
}
sql($db, 'DROP VIEW v');

# Rights and row security.
is(sqlstate($node, call('SELECT $1, $2'), user => 'alice'), '42501', 'the keys must be readable');
sql($db, 'GRANT SELECT ON t TO alice');
is(sqlstate($node, call($increment), user => 'alice'), '42501', 'the command must be allowed');
sql($db, q{
	GRANT UPDATE ON t TO alice; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
	CREATE POLICY even ON t USING (k % 2 = 0)});
$id = sql($node, call($increment, 'batch_rows => 1'), user => 'alice');
is(ending($id), 'ok|5|5', 'planning sees only the rows that the caller may');
is(counts(), "0|5\n1|5", 'and so do the batches');

# One bad row.
table(1000);
sql($db, 'ALTER TABLE t ADD CONSTRAINT bad CHECK (k <> 555 OR n = 0)');
$id = sql($db, call($increment, 'batch_rows => 100'));
my $dependent = sql($db, "SELECT asyncpool.schedule('SELECT', depends_on => '{$id}')");
is(ending($id), 'failed|900|1000', 'one bad row fails the job');
is(children($id, "status = 'failed'"), 1, 'and one batch');
sql($db, "ALTER TABLE t DROP CONSTRAINT bad; SELECT asyncpool.retry($id)");
is(ending($id), 'ok|1000|1000', 'retry() finishes it');
is(counts(), '1|1000', 'without repeating a batch');
is(ending($dependent), 'ok||', 'and its dependent runs');

# Ten in a row.
table(5000);
sql($db, 'ALTER TABLE t ADD CONSTRAINT bad CHECK (k <= 50 OR n = 0)');
$id = sql($db, call($increment, 'batch_rows => 10'));
like(ending($id), qr/^failed\|50\|/, 'a command that keeps failing is stopped');
cmp_ok(children($id, "error_code = '23514'"), $_->[0], $_->[1], "after $_->[0] $_->[1] batches")
  for [ '>=', 10 ], [ '<', 40 ];
sql($db, "ALTER TABLE t DROP CONSTRAINT bad; SELECT asyncpool.retry($id)");
is(ending($id), 'ok|5000|5000', 'retry() goes on from there');
is(counts(), '1|5000', 'with each row once');

# A wrong command is mended in the job and in its failed children.
table(5000);
$id = sql($db, call($increment =~ s/SET n/SET misspelt/r, 'batch_rows => 100'));
like(ending($id), qr/^failed\|0\|/, 'a misspelt command fails');
is( sqlstate($db, "SELECT asyncpool.alter_job($id, command => " . literal($increment) . ", args_json => '[1, 2]')"),
	'22023', 'its batches cannot all be given the same arguments');
is(sqlstate($db, "SELECT asyncpool.alter_job($id, command => 'SELECT \$1')"),
	'22023', 'nor a command that takes too few');
sql($db, qq{
	SELECT asyncpool.alter_job(ARRAY(
		SELECT id FROM asyncpool.jobs WHERE parent = $id AND status = 'failed') || ${id}::bigint,
		command => @{[ literal($increment) ]});
	SELECT asyncpool.retry($id)});
is(ending($id), 'ok|5000|5000', 'alter_job() and retry() mend it');
is(counts(), '1|5000', 'and each row is changed once');

# Progress, rows beyond the highest key, and cancel().
table(1000);
sql($other, 'BEGIN; SELECT FROM t WHERE k = 1 FOR UPDATE');
$id = sql($db, call($increment, q{batch_rows => 100, task => 'fill'}));
becomes($db, "SELECT progress_done, progress_total FROM asyncpool.jobs WHERE id = $id",
	'900|1000', 'progress counts the rows of finished batches');
is(sql($db, q{SELECT round(progress::numeric, 2), time_left IS NOT NULL FROM asyncpool.tasks WHERE task = 'fill'}),
	'0.90|t', 'tasks shows the share');
sql($db, "SELECT asyncpool.cancel($id)");
becomes($db, "SELECT count(*) FROM asyncpool.jobs WHERE parent = $id AND status = 'canceled'",
	1, 'cancel() stops the batch that is left');
sql($other, 'COMMIT');
sql($db, "INSERT INTO t VALUES (1001); SELECT asyncpool.retry($id)");
is(ending($id), 'ok|1000|1000', 'a canceled job can be resumed');
is(counts(), "0|1\n1|1000", 'and leaves a higher key alone');

# Retries the job if it ends otherwise than expected, since on a slow machine even
# a single row that is not locked can run out of time.
sub comes_to
{
	my ($job, $expected, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return eventually(
		sub {
			my $ending = ending($job);

			sql($db, "SELECT asyncpool.retry($job)") if $ending ne $expected;
			return $ending;
		},
		'eq', $expected, $name);
}

# Halving.
for my $limit (q{settings => '{"lock_timeout": "10ms"}'}, q{timeout => '150ms'},
	q{settings => '{"statement_timeout": "150ms"}'})
{
	table(16);
	sql($other, 'BEGIN; SELECT FROM t WHERE k = 6 FOR UPDATE');
	$id = sql($db, call($increment, "batch_rows => 4, $limit"));
	comes_to($id, 'failed|15|16', "$limit: halving singles out a locked row");
	sql($other, 'COMMIT');
	sql($db, "SELECT asyncpool.retry($id)");
	comes_to($id, 'ok|16|16', "$limit: which can be retried");
	is(counts(), '1|16', "$limit: each row once");
}

# Batches that write this much WAL run a timer, beside those of their limits.
table(30000);
sql($db, q{SELECT asyncpool.create_pool('single', max_workers => 1)});
sql($other, 'BEGIN; SELECT FROM t WHERE k = 30000 FOR UPDATE');
$id = sql($db, call($increment, q{batch_rows => 10000, pool => 'single', settings => '{"lock_timeout": "10ms"}'}));
is(ending($id), 'failed|29999|30000', 'large batches are halved too');
sql($other, 'COMMIT');
is(counts(), "0|1\n1|29999", 'with each other row once');

table(5000);
sql($db, q{CREATE PROCEDURE hopeless(integer, integer) LANGUAGE plpgsql AS
	'BEGIN RAISE deadlock_detected; END'});
$id = sql($db, call('CALL hopeless($1, $2)', 'batch_rows => 1000'));
like(ending($id), qr/^failed\|0\|/, 'halving does not go on for ever');
cmp_ok(children($id, 'true'), '<', 1000, 'nor down to every row');

# At 2 ms a row, the first batches take ten times too long.
table(400);
$id = sql($db, call('SELECT pg_sleep(0.002 * count(*)) FROM t WHERE k BETWEEN $1 AND $2',
	q{batch_time => '20ms'}));
is(ending($id), 'ok|400|400', 'a slow command finishes');
cmp_ok(
	sql($db, qq{
		SELECT (args->>1)::integer - (args->>0)::integer + 1 FROM asyncpool.jobs
		WHERE parent = $id AND command_tag = 'SELECT' ORDER BY id DESC LIMIT 1}),
	'<=', 10, 'in smaller batches');

done_testing();
