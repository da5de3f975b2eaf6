# Reruns of the past, and the logical time of jobs in other tasks.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use Test::More;

my ($node, $s) = job_node('main');

sql(
	$s, q{
	CREATE TABLE seen (who text, at timestamptz);
	CREATE TABLE divisor AS SELECT 0 AS n});

sub fire
{
	my $id = sql($s, "SELECT cron_run($_[0])");

	sql($s, "SELECT wait($id, raise_error => false)");
	return;
}

my $last = q{SELECT last_run, last_status FROM cron_jobs WHERE name = 'e'};
sql($s, q{SELECT cron('e', '@yearly', 'SELECT 1 / n FROM divisor')});
fire(q{'e'});
sql($s, 'UPDATE divisor SET n = 1');
fire(q{'e', now() - interval '3 days'});
is(sql($s, $last), '1|failed', "a rerun of the past does not hide tonight's failure");
fire(q{'e', (SELECT logical_time FROM tasks WHERE task = 'e' AND run = 1)});
is(sql($s, $last), '3|ok', 'a rerun of the same time mends it');
fire(q{'e', now() + interval '3 days'});
fire(q{'e'});
is(sql($s, $last), '5|ok', 'a run for the present always counts');

# The rerun stays unfinished, awaiting another attempt.
for my $name (qw(new old))
{
	sql(
		$s, qq{
		SELECT cron('$name', '50 ms', \$\$SELECT 1 / (logical_time() > '2001-01-01')::integer\$\$,
			max_attempts => 2, retry_delay => '1h', active => false)});
	fire("'$name'") if $name eq 'old';
	sql($s, "SELECT cron_run('$name', '2000-01-01'), alter_cron('$name', active => true)");
	becomes($s, "SELECT last_run > 3 FROM cron_jobs WHERE name = '$name'",
		't', "an unfinished rerun holds up no firing of the $name entry");
	sql($s, "SELECT uncron('$name'), cancel(task => '$name', run => " . ($name eq 'old' ? 2 : 1) . ')');
}

sql(
	$s, q{
	CREATE PROCEDURE note(who text) LANGUAGE sql AS 'INSERT INTO seen VALUES (who, logical_time())';
	CREATE PROCEDURE branch() LANGUAGE sql AS $$
		SELECT schedule_graph('[{"name": "a", "command": "CALL note(''graph'')"}]', task => 'import');
		SELECT schedule('SELECT schedule($c$CALL note(''grandchild'')$c$)', task => 'other');
		SELECT spawn('CALL note(''spawned'')', task => 'third')$$;
	SELECT cron('wide', '@yearly', 'CALL branch()');
	SELECT cron_run('wide', t) FROM unnest('{2000-01-01, 2020-02-02}'::timestamptz[]) t});
becomes(
	$s, q{SELECT at::date, string_agg(who, ' ' ORDER BY who) FROM seen GROUP BY 1 ORDER BY 1},
	"2000-01-01|grandchild graph spawned\n2020-02-02|grandchild graph spawned",
	'descendants in other tasks have the logical time of their own firing');
is(sql($s, q{SELECT result_json(spawn('SELECT logical_time() AS t', task => 'other'))}),
	'[{"t": null}]', 'and do not give it to strangers in those tasks');

done_testing();
