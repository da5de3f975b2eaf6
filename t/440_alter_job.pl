# alter_job() and on_duplicate => 'replace': what changes, what does not, what is
# refused, and that it all outlasts a restart.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use Test::More;

my ($node, $s) = job_node('main');
my $later = q{run_at => now() + '1 day'};

sql($s, q{SELECT create_pool('slow'), create_pool('paused'), stop('paused')});

sub submit
{
	my ($arguments) = @_;

	return sql($s, "SELECT schedule($arguments)");
}

sub show
{
	my ($columns, @ids) = @_;

	return sql($s,
		"SELECT $columns FROM jobs WHERE id IN (@{[ join ', ', @ids ]}) ORDER BY id");
}

# Mending a failure, in either order within one transaction.
for my $order ([ 0, 1 ], [ 1, 0 ])
{
	my $id = submit(q{'SELECT 6 / $1 AS n', 0});
	my $next = submit("'SELECT 1', depends_on => ARRAY[$id]");
	my @calls = ("SELECT alter_job($id, args_json => '[2]', pool => 'slow')", "SELECT retry($id)");

	await_status($s, $next, 'canceled');
	is(sql($s, "SELECT alter_job($next, priority => 1)"), 0, 'a canceled job is left out');
	sql($s, join '; ', 'BEGIN', @calls[@$order], 'COMMIT');
	is(sql($s, "SELECT wait($next), result_json($id)"),
		't|[{"n": 3}]', "a failed job is mended, and keeps its dependent (@$order)");
	is(sql($s, "SELECT alter_job('{$id, $next}', priority => 1)"), 0, 'as are finished ones');
}
is(sql($s, q{SELECT jobs_succeeded FROM stat_pools WHERE pool = 'slow'}),
	2, 'they ran in the new pool');

my $id = submit(q{'SELECT 1 / 0', pool => 'slow'});
await_status($s, $id, 'failed');
sql(
	$s, qq{
	BEGIN; SELECT alter_job($id, command => 'SELECT 1');
	SAVEPOINT s; SELECT alter_job($id, pool => 'paused', $later), retry($id); ROLLBACK TO s;
	SELECT retry($id); COMMIT});
becomes($s, "SELECT status($id)", 'ok', 'a change that was rolled back leaves no trace in a retry');

# Commands, arguments and settings
$id = submit(
	qq{'SELECT \$1', 7, $later, settings => '{"app.a": "1", "app.b": "2", "app.c": "3"}'});
is(sqlstate($s, "SELECT alter_job($id, $_->[0])"), $_->[1], "refused: $_->[0]")
  for [ q{command => 'SELECT 1'}, '22023' ], [ q{command => 'SELEC $1'}, '42601' ],
  [ q{args_json => '[1, 2]'}, '22023' ], [ q{args_json => '{}'}, '22023' ],
  [ q{pool => 'none'}, '42704' ], [ q{run_at => 'infinity'}, '22023' ],
  [ q{max_attempts => 0}, '22023' ], [ q{timeout => '0'}, '22023' ],
  [ q{settings => '{"nonsense": 1}'}, '22023' ];
is(sqlstate($s, 'SELECT alter_job(123456, priority => 1)'), '42704', 'so is an unknown id');
sql(
	$s, qq{
	SELECT alter_job($id, run_at => now(), timeout => '1h', max_attempts => 4, meta => '{"m": 1}',
		settings => '{"app.b": "x", "app.c": null}', command => \$\$SELECT \$1 + 1 || concat(
			current_setting('app.a'), current_setting('app.b'), current_setting('app.c', true)) AS v\$\$)});
is(sql($s, "SELECT result_json($id)"),
	'[{"v": "81x"}]', 'arguments stay, and settings are merged');
is(show('max_attempts, meta', $id), '4|{"m": 1}', 'the rest is stored');

# Priorities
my $parent = submit(q{'SELECT 1', pool => 'paused', priority => 5});
my $child = submit("'SELECT 1', pool => 'paused', priority => 3, depends_on => ARRAY[$parent]");
sql($s, "SELECT alter_job($parent, priority => 0)");
is(show('priority', $parent), 3, 'a job goes no lower than its dependents');
sql($s, "SELECT alter_job(id, priority => -2) FROM unnest(ARRAY[$parent, $child]) id");
is(show('priority', $parent, $child), "-2\n-2", 'unless they go down too');
sql($s, "SELECT alter_job($child, priority => 8)");
is(show('priority', $parent, $child), "8\n8", 'a rise passes to dependencies');

# Replacing
my $replace = q{dedupe_key => 'k', on_duplicate => 'replace'};
my $debounced = submit("'SELECT \$1', 1, name => 'first', priority => 4, $later, $replace");
is( sql(
		$s, qq{
		SELECT DISTINCT schedule('SELECT \$1 + 1 AS n', args_json => jsonb_build_array(i),
			name => 'second', $later, $replace)
		FROM generate_series(1, 500) i}),
	$debounced,
	'replacing keeps the id');
is(show('name, priority, status', $debounced), 'first|0|delayed', 'and the name');
is(sqlstate($s, "SELECT schedule('SELECT 1', $_)"), '22023', "refused: $_")
  for q{on_duplicate => 'replace'}, q{dedupe_key => 'k', on_duplicate => 'merge'},
  "$replace, idempotency_key => 'i'";

# A job between attempts has its time in its state row.
my $retrying = submit(q{'SELECT 1 / 0', max_attempts => 2, retry_delay => '1 day'});
poll_sql($s, "SELECT wait_reason FROM jobs WHERE id = $retrying", 'retry');
sql($s, "SELECT alter_job($retrying, command => 'SELECT 1')");
is(show('status', $retrying), 'delayed', 'mending a job does not end its pause');
sql($s, "SELECT alter_job($retrying, run_at => now(), pool => 'paused')");
is(show('status', $retrying), 'ready', 'run_at does');

$node->stop('immediate');
$node->start;
$s = session($node);
is( show('pool, priority, status', $child, $retrying),
	"paused|8|blocked\npaused|0|ready",
	'changes outlast a crash');
sql($s, "SELECT alter_job($debounced, run_at => now())");
is(sql($s, "SELECT result_json($debounced)"), '[{"n": 501}]', 'the last replacement runs');

# Moving jobs empties their pool.
is( sql(
		$s, q{
		SELECT alter_job(array_agg(id), pool => 'slow') FROM jobs WHERE pool = 'paused'}),
	3,
	'jobs are moved together');
is(sqlstate($s, q{SELECT drop_pool('paused')}), '00000', 'and their old pool can go');
is(sql($s, "SELECT wait(ARRAY[$child, $retrying])"), 't', 'they run');

# Settings are those that the owner could give.
sql($s, 'CREATE ROLE alice LOGIN; GRANT USAGE ON SCHEMA asyncpool TO alice');
$id = sql($node, "SELECT schedule('SELECT current_user AS who', $later)", user => 'alice');
is(sqlstate($s, qq{SELECT alter_job($id, settings => '{"log_statement": "all"}')}),
	'42501', "a superuser cannot give a job a setting that its owner may not set");
if ($node->pg_version >= 16)
{
	sql($s, 'CREATE ROLE heir LOGIN; GRANT alice TO heir WITH SET FALSE');
	is(sqlstate($node, "SELECT alter_job($id, $_->[0])", user => 'heir'),
		$_->[1], "without SET ROLE: $_->[0]")
	  for [ 'priority => 1', '00000' ], [ q{command => 'SELECT 1'}, '42501' ],
	  [ q{args_json => '[]'}, '42501' ], [ q{settings => '{}'}, '42501' ];
}
sql($s, "SELECT alter_job($id, run_at => now())");
is(sql($s, "SELECT result_json($id)"), '[{"who": "alice"}]', 'the owner stays');

done_testing();
