# Editing what the views show of a job's arguments keeps their types.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use Test::More;

my ($node, $s) = job_node('main');

sql(
	$s, q{
	CREATE ROLE alice LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO alice;
	CREATE TYPE pair AS (a integer, b text);
	CREATE TYPE doomed AS ENUM ('x');
	CREATE DOMAIN hers AS integer CHECK (current_user = 'alice')});

my $later = q{run_at => now() + '1 day'};

# Schedules a job, alters it, and returns its result.
sub altered
{
	my ($job, $change) = @_;
	my $id = sql($s, "SELECT schedule($job, $later)");

	sql($s, "SELECT alter_job(id, run_at => now(), $change) FROM jobs WHERE id = $id");
	return sql($s, "SELECT result_json($id)");
}

my $compare = q{'SELECT 100 / $1 AS q, $2 > $3 AS more', ROW(0, 10, 9)};
my $edit = q{args_json => jsonb_set(args, '{0}', '5')};

my $id = sql($s, "SELECT schedule($compare)");
await_status($s, $id, 'failed');
is(sqlstate($s, qq{SELECT alter_job($id, args_json => '["five", 10, 9]')}),
	'22P02', 'a value must fit its type');
sql($s, "SELECT alter_job(id, $edit), retry(id) FROM jobs WHERE id = $id");
is(sql($s, "SELECT result_json($id)"), '[{"q": 20, "more": true}]', 'numbers stay numbers');

sql($s, "SELECT cron('e', '\@yearly', $compare); SELECT alter_cron(name, $edit) FROM cron_jobs");
$id = sql($s, q{SELECT cron_run('e')});
is(sql($s, "SELECT result_json($id)"), '[{"q": 20, "more": true}]', 'in a cron entry too');

is(altered($compare, qq{$edit, command => 'SELECT \$1 AS n, \$2 > \$3 AS more'}),
	'[{"n": 5, "more": true}]', 'and under a corrected command');
is( altered(
		q{$$SELECT concat_ws('|', $1, $2, $3, $4) AS v$$, ROW(0, '{"b":1,  "a":2}'::json, 'null'::jsonb, NULL::date)},
		$edit),
	'[{"v": "5|{\"b\":1,  \"a\":2}|null"}]',
	'values that are left alone stay exactly as they were');
is( altered(
		q{'SELECT $1 AS a, $2 AS p', ROW(ARRAY[1], ROW(1, 'x')::pair)},
		q{args_json => '[[2, 3], {"a": 4, "b": "y"}]'}),
	'[{"a": [2, 3], "p": {"a": 4, "b": "y"}}]',
	'arrays and rows can be given as JSON');
is(altered(q{'SELECT $1', 1}, q{command => 'SELECT upper($1) AS v', args_json => '["x"]'}),
	'[{"v": "X"}]', 'a new command with new values starts afresh');

$id = sql($s, qq{SELECT schedule('SELECT \$1 AS v', 'x'::doomed, $later)});
sql($s, qq{DROP TYPE doomed; SELECT alter_job($id, args_json => '["y"]', run_at => now())});
is(sql($s, "SELECT result_json($id)"), '[{"v": "y"}]', 'so does a job whose type was dropped');

$id = sql($node, qq{SELECT schedule('SELECT \$1', 1::hers, $later)}, user => 'alice');
is(sqlstate($s, "SELECT alter_job($id, args_json => '[2]')"),
	'00000', "a domain's check runs as the job's owner");

done_testing();
