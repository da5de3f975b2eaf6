# Indexes, triggers and columns that an administrator adds to the journal, while
# sessions and workers are open.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(log_position log_entries);
use Test::More;

my $node = new_node('main', preload => 1);
my $admin = session($node);
my $user = session($node);
my @tables = qw(job job_state pool cron_entry);
my $round = 0;

sql($admin, 'CREATE TABLE effect (round integer, what text)');

# Have rows of every table inserted, updated and deleted, by sessions, workers
# and maintainers.  Returns the warnings in the server's log.
sub exercise
{
	my ($name) = @_;
	my $position = log_position($node);

	$round++;
	is( $user->attempt(
			qq{
			SELECT asyncpool.create_pool('p$round'), asyncpool.create_pool('brief') \\gset
			SELECT asyncpool.alter_pool('p$round', max_workers => 2), asyncpool.drop_pool('brief') \\gset
			SELECT count(*) FROM asyncpool.schedule_graph(\$\$[
				{"name": "a", "command": "INSERT INTO effect VALUES ($round, 'a')"},
				{"name": "b", "command": "BEGIN; INSERT INTO effect VALUES ($round, 'b'); COMMIT; SELECT 1", "depends_on": ["a"]},
				{"name": "c", "command": "VACUUM effect", "depends_on": ["b"]},
				{"name": "d", "command": "SELECT 1 / 0", "max_attempts": 2, "retry_delay": "1ms"},
				{"name": "e", "command": "SELECT 1", "depends_on": ["d"]}]\$\$, task => 'graph') \\gset
			SELECT asyncpool.cron('c$round', '1 day', \$\$INSERT INTO effect VALUES ($round, 'cron')\$\$) \\gset
			SELECT asyncpool.cron('brief', '1 day', 'SELECT 1'), asyncpool.uncron('brief') \\gset
			SELECT asyncpool.cron_run('c$round') AS fired, asyncpool.schedule('SELECT 1') AS brief \\gset
			CALL asyncpool.watch(asyncpool.task('graph') || ARRAY[:fired, :brief]::bigint[], raise_error => false);
			SELECT asyncpool.remove(:brief) \\gset
			SELECT string_agg(concat_ws(':', name, status, error_code), ' ' ORDER BY name) FROM asyncpool.jobs
			WHERE task = 'graph' AND run = $round;
			SELECT string_agg(what, ' ' ORDER BY what) FROM effect WHERE round = $round}
		)->{stdout},
		"a:ok b:ok c:ok d:failed:22012 e:canceled:AP001\na b cron",
		"$name: jobs run once");
	return join "\n", grep { /WARNING|FATAL|PANIC|terminated/ } log_entries($node, $position);
}
exercise('as installed');

sql(
	$admin, q{
	CREATE FUNCTION by_sql(anyelement) RETURNS text IMMUTABLE LANGUAGE sql
		AS 'SELECT 1; SELECT $1::text FROM pg_catalog.pg_am LIMIT 1';
	CREATE FUNCTION by_plpgsql(anyelement) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN RETURN (SELECT $1::text); END'});

# Each index with a condition that it can answer
my @indexes = (
	[ job_state => '(by_sql(status))', q{by_sql(status) > ''} ],
	[ job_state => '(by_plpgsql(id))', q{by_plpgsql(id) > ''} ],
	[ job_state => 'USING brin (finished_at)', q{finished_at > '2000-01-01'} ],
	[ job_state => 'USING hash (error_code)', q{error_code = '22012'} ],
	[ job_state => q{(id) WHERE by_sql(attempts) = '2'}, q{by_sql(attempts) = '2'} ],
	[ job => 'USING gin (depends_on)', q{depends_on @> '{}'} ],
	[ job => 'USING spgist (command)', q{command ^@ 'INSERT'} ],
	[ job => 'USING brin (submitted_at)', q{submitted_at > '2000-01-01'} ],
	[ job => '(by_plpgsql(name))', q{by_plpgsql(name) > ''} ],
	[ pool => '(by_sql(max_workers))', q{by_sql(max_workers) = '2'} ],
	[ cron_entry => '(by_sql(last_job_id))', q{by_sql(last_job_id) > ''} ]);
sql($admin, "CREATE INDEX added_$_ ON asyncpool.$indexes[$_][0] $indexes[$_][1]") for keys @indexes;
is(exercise('with indexes'), '', 'with indexes: nothing is leaked or logged');
for (@indexes)
{
	my ($table, $definition, $condition) = @$_;
	my $count = "SELECT count(*) FROM asyncpool.$table WHERE $condition";

	# One snapshot serves both counts, since a maintainer may still be writing.
	my ($by_index, $by_table) = split /\n/, sql(
		$node, qq{
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SET enable_seqscan = off; $count;
		RESET enable_seqscan; SET enable_indexscan = off; SET enable_bitmapscan = off; $count;
		COMMIT});

	is($by_index, $by_table, "the index on $table $definition is maintained");
}
sql($admin, "DROP INDEX asyncpool.added_$_") for keys @indexes;

sql(
	$admin, q{
	CREATE TABLE audit (what text);
	CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
		AS $$BEGIN INSERT INTO public.audit VALUES (TG_TABLE_NAME || ':' || TG_OP); RETURN NULL; END$$;
	CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'objection'; END$$});

sub with_trigger
{
	my ($timing, $function, $name) = @_;

	sql($admin,
		"CREATE OR REPLACE TRIGGER added $timing INSERT OR UPDATE OR DELETE ON asyncpool.$_
		 FOR EACH ROW EXECUTE FUNCTION $function()") for @tables;
	return exercise($name);
}

is(with_trigger('BEFORE', 'audit', 'with BEFORE triggers'), '', 'which log nothing');
is(sql($admin, 'SELECT count(*) FROM audit'), 0, 'and do not fire');
is(with_trigger('AFTER', 'audit', 'with AFTER triggers'), '', 'which log nothing');

# The row of a removed job is deleted some time later.
is( sql($admin, q{SELECT string_agg(DISTINCT what, ' ' ORDER BY what) FROM audit WHERE what <> 'job:DELETE'}),
	'cron_entry:DELETE cron_entry:INSERT job:INSERT job_state:DELETE job_state:INSERT pool:DELETE pool:INSERT',
	'and see the writes to every table');
is(sql($admin, q{SELECT count(*) FROM audit WHERE what = 'job:INSERT'}), 7, 'once each');
like(with_trigger('AFTER', 'object', 'with triggers that raise errors'),
	qr/WARNING/, 'which become warnings');
sql($admin, "DROP TRIGGER added ON asyncpool.$_") for @tables;

for my $table (@tables)
{
	sql(
		$admin, qq{
		ALTER TABLE asyncpool.$table ADD spare integer, ADD note text;
		ALTER TABLE asyncpool.$table DROP spare, ALTER note SET DEFAULT upper('new')});
}
sql($admin, 'ALTER TABLE asyncpool.job_state ADD serial bigint GENERATED ALWAYS AS IDENTITY, '
	  . 'ADD twice integer GENERATED ALWAYS AS (attempts * 2) STORED');
is(exercise('with more columns'), '', 'with more columns: nothing is logged');
is( sql($admin, "SELECT string_agg(DISTINCT coalesce(note, 'old'), ' ') FROM asyncpool.$_"),
	'NEW old', "new rows of $_ get the default")
  for @tables;
is( sql($admin,
		'SELECT count(*) - count(DISTINCT serial), count(*) FILTER (WHERE twice IS DISTINCT FROM attempts * 2)
		 FROM asyncpool.job_state'),
	'0|0',
	'identity and generated columns are computed');
is(sql($user, q{SELECT asyncpool.cron_run('c1') AS id \gset
	SELECT asyncpool.wait(:id)}), 't', 'an entry from before the change still runs');

sql($admin, "ALTER TABLE asyncpool.$_ DROP note") for @tables;
$node->restart;
$user = session($node);
is(exercise('with dropped columns'), '', 'with dropped columns: nothing is logged');

# A row that ended before the column would read as having the old default.
my $other = new_node('other');
sql($other, 'ALTER TABLE asyncpool.job ADD note integer DEFAULT 7');
sql($other, 'ALTER TABLE asyncpool.job ALTER note DROP DEFAULT');
sql($other, q{SELECT asyncpool.schedule('SELECT')});
is(sql($other, 'SELECT note IS NULL FROM asyncpool.job'),
	't', 'a default that has been dropped does not apply to new jobs');

done_testing();
