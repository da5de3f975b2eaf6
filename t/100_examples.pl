# Runs each file of examples/, checks what it achieved, and then follows the
# instructions for cleaning up in its header.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Clock;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('examples', conf => 'max_worker_processes = 12');
my $clock = AsyncpoolTest::Clock->new;
my %checks;

# At eight in the morning, UTC, none of the examples' cron entries is about to fire.
$clock->restart_later($node, (8 * 3600 - time) % 86_400);

# Returns a session that is running the example.
sub start_example
{
	my ($name) = @_;

	return session($node)->start("\\include examples/$name.sql");
}

sub statuses
{
	my ($task, $run) = @_;

	return sql(
		$node, qq{
		SELECT string_agg(name || '=' || status, ' ' ORDER BY name)
		FROM asyncpool.jobs WHERE task = '$task' AND run = $run});
}

$checks{refresh_materialized_views} = sub {
	my $psql = start_example(@_);

	like($psql->output, qr/critical path/, 'the timeline is shown');
	is( statuses('refresh', 1),
		'daily_sales=ok dashboard=ok raise alert=skipped revenue=ok unit_prices=ok',
		'the first run refreshes everything and raises no alert');
	is( $psql->query(
			q{SELECT d.name || ' -> ' || j.name
			  FROM asyncpool.jobs j JOIN asyncpool.jobs d ON d.id = ANY (j.depends_on)
			  WHERE j.task = 'refresh' AND j.run = 1 AND j.run_if = 'ok' ORDER BY 1}),
		join("\n",
			'daily_sales -> revenue',
			'daily_sales -> unit_prices',
			'revenue -> dashboard',
			'unit_prices -> dashboard'),
		'the edges are those of the catalog, through a plain view too');
	is( statuses('refresh', 2),
		'daily_sales=ok dashboard=canceled raise alert=ok revenue=ok unit_prices=failed',
		'a failure cancels only what reads the failed view');
	is($psql->query('TABLE revenue; TABLE dashboard'),
		"75\n55|5.00", 'revenue is new, and the dashboard as the first run left it');
	is( $psql->query('SELECT matview, error FROM alerts'),
		'unit_prices|division by zero',
		'one alert names the view and its error');

	sql($node,
		q{DELETE FROM example_refresh.orders WHERE quantity = 0;
		  CREATE MATERIALIZED VIEW public."Odd ""name""" AS
			TABLE example_refresh.dashboard WITH NO DATA;
		  CALL example_refresh.refresh_all();
		  CALL asyncpool.watch(asyncpool.task('refresh'))});
	is(sql($node, 'TABLE public."Odd ""name"""'),
		'55|5.00', 'without a schema it covers the database');
};

$checks{backfill} = sub {
	my $psql = start_example(@_);

	is(scalar(() = $psql->output =~ /\|2\|invalid input syntax/g),
		2, 'the two batches with bad data fail');
	is( $psql->query(
			'SELECT count(*) FROM payments WHERE cents = amount::numeric * 100'),
		20000,
		'every row is filled');
	is( $psql->query(
			q{SELECT count(*), sum(rows) FROM asyncpool.jobs
			  WHERE pool = 'example_backfill' AND command_tag = 'UPDATE'}),
		'20|20000',
		'in twenty batches');
};

$checks{nightly_purge} = sub {
	like(start_example(@_)->output, qr/^9000\npurge events\|ok$/m,
		'the purge leaves ninety days, and its entry shows success');
};

$checks{parallel_indexes} = sub {
	my $gate = gate($node);
	my $at_gate = $gate->call;

	sql(
		$node, qq{
		CREATE FUNCTION hold_builds() RETURNS event_trigger LANGUAGE plpgsql AS \$\$
		BEGIN
			PERFORM $at_gate WHERE asyncpool.current_job() IS NOT NULL;
		END \$\$;
		CREATE EVENT TRIGGER hold_builds ON ddl_command_start
			WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION hold_builds()});

	my $psql = start_example(@_);

	$gate->waiting_becomes(3, 'three builds run at once');
	$gate->release;
	$psql->output;
	sql($node, 'DROP FUNCTION hold_builds CASCADE');

	is( $psql->query(
			q{SELECT count(*), bool_and(indisvalid)
			  FROM pg_partition_tree('events') JOIN pg_index ON indrelid = relid}),
		'10|t',
		'the parent and each partition have two valid indexes');
};

$checks{debounce_trigger} = sub {
	my $psql = start_example(@_);
	my $ratings = 'SELECT * FROM ratings WHERE reviews > 0 ORDER BY 1';
	my $truth = q{SELECT product, count(*), round(avg(stars), 2)
				  FROM reviews GROUP BY 1 ORDER BY 1};

	$psql->output;
	is($psql->query($ratings), $psql->query($truth), 'the ratings are right');
	cmp_ok($psql->query(q{SELECT cardinality(asyncpool.task('ratings'))}),
		'<=', 5, 'at most one job per product and transaction');

	$psql->query(
		q{UPDATE reviews SET product = 7 WHERE product = 0;
		  CALL asyncpool.watch(asyncpool.task('ratings'))});
	is($psql->query($ratings), $psql->query($truth),
		'moving reviews recomputes both products');
};

$checks{multi_tenant} = sub {
	my $psql = start_example(@_);
	my $output = $psql->output;

	is( $psql->query('SELECT * FROM invoices ORDER BY 1, 2'),
		"acme|5|0\nacme|100|1\nacme|250|1\nglobex|900|0",
		'a job changes its own tenant\'s rows');
	like($output, qr/^\[\{"due": 900\}\]$/m, 'and reads only those');
	is( $psql->query(
			q{SELECT status, error_code, error_hint LIKE '%app.tenant%'
			  FROM asyncpool.jobs WHERE name = 'no tenant'}),
		'failed|42501|t',
		'a job without the tenant fails, with a hint');

	my $app = session($node, user => 'example_app');

	is(sqlstate($app, q{SELECT example_tenants.enqueue('SELECT 1')}),
		'P0001', 'the wrapper insists on a tenant');
	is( $app->query(
			q{SET app.tenant = 'acme';
			  SELECT status, rows FROM example_tenants.tenant_jobs}),
		'ok|2',
		'a tenant is shown its own jobs');
};

$checks{nightly_pipeline} = sub {
	my $psql = start_example(@_);
	my $in_run = q{FROM asyncpool.jobs WHERE task = 'nightly sales' AND run};

	like($psql->output, qr/^nightly sales\|failed$/m, 'the entry shows a failed load');
	is( statuses('nightly sales', 1),
		'alert=skipped discover=ok load east=ok load north=ok load west=ok nightly sales=ok publish=ok',
		'the inputs were discovered, and the run was resumed to its end');
	is( $psql->query(
			q{SELECT day, substring(problem FROM 'load north: [^;]*"(\w+)"') FROM alerts ORDER BY raised_at}),
		"2025-03-08|ten\n2025-03-08|1O",
		'each failure raised an alert that names it');
	is( $psql->query(
			qq{SELECT string_agg(name, ', ' ORDER BY name) $in_run = 1 AND name LIKE 'load %'
			   AND finished_at > (SELECT min(raised_at) FROM alerts)}),
		'load north',
		'resuming repeated no other load');
	is($psql->query(qq{SELECT count(*) $in_run = 1}), 7, 'nor the discovery');
	is( $psql->query('SELECT day, shops, total FROM report ORDER BY day DESC'),
		join("\n", map { sprintf '2025-03-%02d|3|%d', 8 - $_, 30 + 3 * $_ } 0 .. 7),
		'the day and the seven before it were each published whole');
	is( $psql->query(q{SELECT count(*) FROM asyncpool.tasks WHERE task = 'nightly sales' AND status = 'ok'}),
		8, 'in eight runs');

	# With the table locked, no load can end.
	my $locker = session($node);
	my $fire = q{SELECT asyncpool.cron_run('nightly sales', '2025-03-09 02:00')};

	$locker->query('BEGIN; LOCK example_nightly.sales');
	$psql->query($fire);
	becomes($psql, qq{SELECT count(*) $in_run = 9 AND name LIKE 'load %' AND status = 'running'},
		3, 'the loads run in parallel');
	is($psql->query(qq{SELECT status $in_run = 9 AND name = 'publish'}),
		'blocked', 'and publishing waits for them');
	$psql->query(q{SELECT asyncpool.cancel(task => 'nightly sales')});

	$psql->query(qq{SELECT asyncpool.alter_cron('nightly sales', total_timeout => '30 min'); $fire});
	poll_sql($psql, qq{SELECT status $in_run = 10 AND name = 'discover'}, 'waiting');
	$clock->jump(3600);
	becomes($psql, qq{SELECT error_code $in_run = 10 AND name = 'nightly sales'},
		'AP003', 'a run that misses its deadline fails');
	becomes($psql, qq{SELECT status $in_run = 10 AND name = 'alert'}, 'ok', 'and alerts');
	$locker->query('COMMIT');
};

$checks{from_pg_cron} = sub {
	my $psql = start_example(@_);
	my $entries = q{SELECT name, schedule, active FROM asyncpool.cron_jobs
					WHERE owner = current_user ORDER BY name};
	my $moved = join "\n", 'pg_cron 900002|30 3 * * 6|t',
	  'sample expiry|0 4 * * *|t', 'sample month end|0 12 $ * *|f';

	like($psql->output, qr/^sample warm-up\|.*\|left: .*\@reboot/m,
		'a job that cannot move is reported');
	is($psql->query($entries), $moved, 'the others are moved');
	is( $psql->query('SELECT jobname FROM example_cron.job WHERE active ORDER BY 1'),
		"sample reports\nsample warm-up",
		'only those left behind stay active in pg_cron');
	is($psql->query('SELECT count(*) FROM example_cron.sessions'),
		2, 'a moved job does its work');

	$psql->query(
		q{CREATE ROLE "Clerk" LOGIN;
		  ALTER ROLE "Clerk" SET search_path = ledger, public;
		  INSERT INTO example_cron.job (jobname, schedule, command, username)
		  VALUES ('whoami', '@yearly',
				  'SELECT current_user::text, current_setting(''search_path'')', 'Clerk')});

	my $move = q{SELECT outcome FROM example_cron.move_jobs('example_cron.job')
				 WHERE job = 'whoami'};

	like($psql->query($move), qr/^left: permission denied/,
		'the job of a role that may not use asyncpool stays');
	is($psql->query(qq{GRANT USAGE ON SCHEMA asyncpool TO "Clerk"; $move}),
		'moved', 'until that is granted');
	is($psql->query($entries), $moved, 'calling again disturbs nothing');

	my $clerk = session($node, user => 'Clerk');
	my $id = $clerk->query(q{SELECT asyncpool.cron_run('whoami')});

	is( $clerk->query("SELECT * FROM asyncpool.result($id) AS (a text, b text)"),
		'Clerk|ledger, public',
		'a job keeps its role and that role\'s search_path');
	$clerk->query(q{SELECT asyncpool.uncron('whoami')});
};

for my $file (glob 'examples/*.sql')
{
	my ($name) = $file =~ m{(\w+)\.sql$};
	my ($cleanup) = slurp_file($file) =~ /^--\s+Clean up:(.*\n(?:-- {4,}.*\n)*)/m;

	note $file;
	$checks{$name}->($name);
	sql($node, $cleanup =~ s/^--//mgr);
}

is( sql(
		$node, q{
		SELECT nspname FROM pg_namespace WHERE nspname LIKE 'example%'
		UNION ALL SELECT rolname FROM pg_roles WHERE rolname LIKE 'example%'
		UNION ALL SELECT pool FROM asyncpool.stat_pools WHERE pool <> 'default'
		UNION ALL SELECT name FROM asyncpool.cron_jobs}),
	'',
	'cleaning up leaves no schema, role, pool or cron entry');

done_testing();
