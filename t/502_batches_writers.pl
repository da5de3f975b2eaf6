# schedule_batches() covers the rows of transactions that are writing to the
# table as it starts, and no later ones beyond them.
use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

# An autovacuum that is truncating the table would count as a writer.
my $node = new_node('batches_writers', conf => "max_prepared_transactions = 1\nautovacuum = off");
my ($db, $writer, $other) = map { session($node) } 1 .. 3;

# Table t has the keys 1 and 5, and table loose has 3 and 7.
sub make_tables
{
	my ($partitioning) = @_;

	sql($db, qq{
		DROP TABLE IF EXISTS t, loose CASCADE;
		CREATE TABLE t (k integer PRIMARY KEY, n integer NOT NULL DEFAULT 0) @{[ $partitioning // '' ]};
		CREATE TABLE loose (LIKE t INCLUDING ALL);
		INSERT INTO loose VALUES (3), (7)});
	sql($db, 'CREATE TABLE part PARTITION OF t FOR VALUES IN (1, 2, 5, 6, 9)') if $partitioning;
	sql($db, 'INSERT INTO t VALUES (1), (5)');
	return;
}

# Submits batches that do not start yet, since the call itself needs locks.
sub schedule
{
	my $table = shift // 't';

	sql($db, 'SELECT asyncpool.stop()');
	return sql($db, qq{
		SELECT asyncpool.schedule_batches('$table', 'UPDATE $table SET n = n + 1 WHERE k BETWEEN \$1 AND \$2',
			batch_rows => 1, settings => '{"default_transaction_isolation": "repeatable read"}')});
}

# Lets the batches start, and returns once they wait for a writer, or have been
# planned without doing so.
sub start
{
	my ($id) = @_;

	sql($db, 'SELECT asyncpool.start()');
	poll_sql($db, qq{
		SELECT status IN ('waiting', 'ok', 'failed') OR wait_event_type = 'Lock'
		FROM asyncpool.jobs LEFT JOIN pg_stat_activity USING (pid) WHERE id = $id});
	return;
}

# The keys that the batches have changed, each as often as they did.
sub covered
{
	my ($id) = @_;

	sql($db, "SELECT asyncpool.wait($id)");
	return sql($db, q{SELECT string_agg(k::text, ' ' ORDER BY k) FROM t, generate_series(1, n)});
}

my $by_list = 'PARTITION BY LIST (k)';
my $id;

# Each case: the table's kind, what the writer does before the start, what
# another session does next, what the writer then does, and the keys covered.
for my $case (
	[ 'inserts before the start', undef,
		'INSERT INTO t VALUES (2), (6)', 'INSERT INTO t VALUES (9)', '', '1 2 5 6' ],
	[ 'inserts in a later savepoint', undef,
		'INSERT INTO t VALUES (2)', 'INSERT INTO t VALUES (9)',
		'SAVEPOINT a; SAVEPOINT b; INSERT INTO t VALUES (6); RELEASE a', '1 2 5 6' ],
	[ 'inserts in a hundred exception blocks', undef,
		'INSERT INTO t VALUES (2)', 'BEGIN; SAVEPOINT a; INSERT INTO t VALUES (999); COMMIT', q{
			DO $$ BEGIN
				FOR i IN 6 .. 105 LOOP
					BEGIN INSERT INTO t VALUES (i); EXCEPTION WHEN unique_violation THEN END;
				END LOOP;
			END $$}, join ' ', 1, 2, 5 .. 105 ],
	[ 'has changed no row yet', undef,
		'DELETE FROM t WHERE k = 0', '', 'INSERT INTO t VALUES (2), (6)', '1 2 5 6' ],
	[ 'has only locked the table', undef,
		'LOCK t IN SHARE ROW EXCLUSIVE MODE', '', 'INSERT INTO t VALUES (2), (6)', '1 2 5 6' ],
	[ 'inserts into a partition', $by_list,
		'INSERT INTO part VALUES (2), (6)', 'INSERT INTO t VALUES (9)', '', '1 2 5 6' ],
	[ 'reloads a partition', $by_list,
		'TRUNCATE part', '', 'SAVEPOINT a; INSERT INTO part VALUES (2), (6)', '2 6' ],
	[ 'attaches a partition', $by_list,
		'ALTER TABLE t ATTACH PARTITION loose FOR VALUES IN (3, 7)', 'INSERT INTO t VALUES (9)', '', '1 3 5 7' ],
	[ 'attaches a partition that is filled later', $by_list,
		'INSERT INTO t VALUES (2)', 'INSERT INTO loose VALUES (8)',
		'ALTER TABLE t ATTACH PARTITION loose DEFAULT', '1 2 3 5 7 8' ],
	[ 'adds an inheritance child', undef,
		'ALTER TABLE loose INHERIT t', 'INSERT INTO t VALUES (9)', '', '1 3 5 7' ],
	[ 'creates an inheritance child', undef,
		'CREATE TABLE child () INHERITS (t)', '', 'INSERT INTO child VALUES (2), (6)', '1 2 5 6' ])
{
	my ($name, $partitioning, $before, $meanwhile, $after, $keys) = @$case;

	make_tables($partitioning);
	$id = schedule();
	sql($writer, "BEGIN; $before");
	start($id);
	sql($db, $meanwhile);
	sql($writer, "$after; COMMIT");
	is(covered($id), $keys, "a writer that $name");
}

make_tables();
$id = schedule();
sql($writer, q{BEGIN; INSERT INTO t VALUES (2), (6); PREPARE TRANSACTION 'p'});
start($id);
sql($db, q{INSERT INTO t VALUES (9); COMMIT PREPARED 'p'});
is(covered($id), '1 2 5 6', 'a prepared writer');

make_tables();
$id = schedule();
my $writer_pid = $writer->pid;
sql($other, 'BEGIN; LOCK t IN SHARE MODE');
$writer->start('BEGIN; INSERT INTO t VALUES (2), (6); COMMIT');
poll_sql($db, "SELECT cardinality(pg_blocking_pids($writer_pid)) > 0");
start($id);
sql($other, 'COMMIT');
$writer->output;
is(covered($id), '1 2 5 6', 'a writer that is waiting for its lock');

make_tables($by_list);
sql($db, 'ALTER TABLE t ATTACH PARTITION loose DEFAULT');
$id = schedule('part');
sql($writer, 'BEGIN; INSERT INTO t VALUES (8)');
start($id);
sql($writer, 'INSERT INTO t VALUES (2), (6); COMMIT');
is(covered($id), '1 2 5 6', "a writer to the source's parent");

# The second writer keeps the batches waiting while the first one's row changes.
for my $case (
	[ updated => 'UPDATE t SET n = 0 WHERE k = 7' ],
	[ rewritten => 'ALTER TABLE loose SET UNLOGGED' ])
{
	my ($name, $change) = @$case;

	make_tables($by_list);
	sql($db, 'TRUNCATE loose; ALTER TABLE t ATTACH PARTITION loose FOR VALUES IN (7)');
	$id = schedule();
	sql($writer, 'BEGIN; INSERT INTO t VALUES (7)');
	sql($other, 'BEGIN; INSERT INTO part VALUES (2)');
	start($id);
	sql($writer, 'COMMIT');
	sql($db, "$change; INSERT INTO t VALUES (9)");
	sql($other, 'COMMIT');
	is(covered($id), '1 2 5 7', "a writer's row that has since been $name");
}

# The first planner comes to the partition while it is being rewritten.
make_tables($by_list);
sql($db, q{
	ALTER TABLE t ATTACH PARTITION loose FOR VALUES IN (3, 4, 7);
	INSERT INTO t VALUES (4);
	SELECT asyncpool.create_pool('single', max_workers => 1)});
sql($other, 'SELECT pg_advisory_lock(1)');
$id = sql($db, q{
	SELECT asyncpool.schedule_batches('t',
		'SELECT pg_advisory_xact_lock(1); UPDATE t SET n = n + 1 WHERE k BETWEEN $1 AND $2',
		batch_rows => 1, pool => 'single')});
poll_sql($db, q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'advisory'});
sql($writer, 'BEGIN; ALTER TABLE loose SET UNLOGGED');
sql($other, 'SELECT pg_advisory_unlock(1)');
poll_sql($db, qq{
	SELECT count(*) > 0 FROM asyncpool.jobs JOIN pg_stat_activity USING (pid)
	WHERE parent = $id AND wait_event = 'relation'});
sql($writer, 'COMMIT');
is(covered($id), '1 3 4 5 7', 'a partition that is rewritten during planning');

for my $case (
	[ VACUUM => 'BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE' ],
	[ pg_dump => 'BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SELECT FROM t' ],
	[ 'a writer to another table' => 'BEGIN; SELECT FROM t; TRUNCATE loose' ])
{
	make_tables();
	sql($other, $case->[1]);
	$id = schedule();
	start($id);
	is(covered($id), '1 5', "batches do not wait for the locks of $case->[0]");
	sql($other, 'COMMIT');
}

done_testing();
