# Every function and view does the same when the search_path of the caller, and
# of the whole database, leads to traps before it leads to pg_catalog.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main', extension => 0);

sql($node, 'CREATE DATABASE friendly; CREATE DATABASE hostile');

# A twin of every function, operator and type of pg_catalog that can have one, and
# of the journal's tables.  A sequence counts their use even if it is rolled back.
sql(
	$node, q{
	CREATE SCHEMA trap;
	CREATE SEQUENCE public.sprung;
	CREATE FUNCTION public.spring() RETURNS boolean
		RETURN nextval('public.sprung') < 0;
	SET check_function_bodies = off;
	DO $do$
	DECLARE
		body CONSTANT text := 'BEGIN PERFORM public.spring(); RAISE ''trap''; END';
		twin record;
	BEGIN
		FOR twin IN
			SELECT proname, oidvectortypes(proargtypes) AS arguments FROM pg_proc
			WHERE pronamespace = 'pg_catalog'::regnamespace AND proname <> 'pg_backend_pid'
				AND NOT proargtypes::oid[] && ARRAY(
					SELECT oid FROM pg_type WHERE typtype = 'p' AND typname !~ '^any.|^record')
		LOOP
			EXECUTE format('CREATE FUNCTION trap.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L',
				twin.proname, twin.arguments, body);
		END LOOP;
		FOR twin IN
			SELECT oid, oprname, oprleft::regtype, oprright::regtype FROM pg_operator
			WHERE oprleft <> 0
		LOOP
			EXECUTE format('CREATE FUNCTION trap.op%s(%s, %s) RETURNS boolean LANGUAGE plpgsql AS %L',
				twin.oid, twin.oprleft, twin.oprright, body);
			EXECUTE format('CREATE OPERATOR trap.%s (FUNCTION = trap.op%s, LEFTARG = %s, RIGHTARG = %s)',
				twin.oprname, twin.oid, twin.oprleft, twin.oprright);
		END LOOP;
		FOR twin IN
			SELECT typname FROM pg_type
			WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype = 'b' AND typarray <> 0
		LOOP
			EXECUTE format('CREATE DOMAIN trap.%I AS pg_catalog.text CHECK (public.spring())',
				twin.typname);
		END LOOP;
		FOR twin IN
			SELECT unnest('{job,job_state,pool,cron_entry,id_limit,origin_seed,jobs,pg_class,
				pg_proc,pg_roles,pg_database,pg_extension}'::text[]) AS name
		LOOP
			EXECUTE format('CREATE VIEW trap.%I AS SELECT public.spring()', twin.name);
		END LOOP;
	END $do$;
	ALTER DATABASE hostile SET search_path = trap, pg_catalog},
	dbname => 'hostile');

# These statements themselves name nothing without its schema.  Batches refuse a
# search_path whose operators are not the key's own.
my @tour = split /\n/, <<'END';
CREATE EXTENSION asyncpool
CREATE TEMPORARY TABLE job (); CREATE TEMPORARY TABLE pool ()
SELECT asyncpool.create_pool('p', rate_limit => 1000), asyncpool.create_pool('q')
SELECT asyncpool.alter_pool('p', max_workers => 1, idle_timeout => '1h')
SELECT asyncpool.stop('p'), asyncpool.drop_pool('q')
SELECT asyncpool.schedule('SELECT $1 AS a, $2 AS b, $3 AS c', ROW('x', 1.5, '2030-01-02'::pg_catalog.date), name => 'first', task => 't', pool => 'p', dedupe_key => 'd', serial_key => 's', notify => 'n', settings => '{"lock_timeout": "9s"}') AS first \gset
SELECT asyncpool.try_schedule('SELECT $1::pg_catalog.int4', args_json => '[7]', name => 'second', task => 't', pool => 'p') AS second \gset
SELECT asyncpool.schedule($$SELECT asyncpool.report_progress(1, 1, 'm'), asyncpool.current_priority(), asyncpool.current_job() IS NULL AS outside, asyncpool.result_json(asyncpool.dependency('first'))$$, name => 'third', task => 't', depends_on => ARRAY[:first]) AS third \gset
SELECT name FROM asyncpool.schedule_graph('[{"name": "a", "command": "SELECT pg_catalog.int4div($1, 0)", "args": [1], "max_attempts": 2, "retry_delay": "1ms"}, {"name": "b", "command": "SELECT 1", "depends_on": ["a"]}]', task => 'g') ORDER BY 1
SELECT asyncpool.prioritize(:third, 5), asyncpool.status(:third), asyncpool.cancel(:second)
SELECT asyncpool.retry(:second)
SELECT asyncpool.start('p')
SELECT asyncpool.drain('p'), asyncpool.wait(asyncpool.task('t')), asyncpool.wait_any(:first) IS NULL
CALL asyncpool.watch(asyncpool.task('g'), raise_error => false)
SELECT asyncpool.wait(asyncpool.task('g'))
SELECT * FROM asyncpool.result(:first) AS t(a pg_catalog.text, b pg_catalog.numeric, c pg_catalog.date)
SELECT asyncpool.result_json(:second), asyncpool.result_json(:third)
SELECT asyncpool.result_json(asyncpool.spawn('SELECT $1 AS a', ARRAY[1, 2], name => 'spawned'))
BEGIN; SELECT asyncpool.detach(asyncpool.try_spawn('SELECT 1', scoped => true, name => 'scoped')); COMMIT
SELECT asyncpool.graph(asyncpool.task('t')) IS NULL, asyncpool.graph(asyncpool.task('g'), 'mermaid') IS NULL
SELECT asyncpool.cron('c', '@yearly', 'SELECT $1 AS a', 1, time_zone => 'Asia/Tokyo')
SELECT asyncpool.cron_run('c') AS fired \gset
SELECT asyncpool.result_json(:fired), asyncpool.cron_next('0 0 L * *', '2030-02-02'), asyncpool.drain()
SELECT name, task, run, pool, owner, command, args, status, attempts, error_code, rows FROM asyncpool.jobs ORDER BY id
SELECT task, run, jobs, succeeded, failed, canceled FROM asyncpool.tasks ORDER BY 1
SELECT name, owner, schedule, last_status FROM asyncpool.cron_jobs
SELECT pool, state, jobs_submitted, jobs_succeeded FROM asyncpool.stat_pools ORDER BY 1
SELECT DISTINCT usename FROM asyncpool.stat_workers WHERE usename IS NOT NULL
SELECT FROM asyncpool.stat_scaling EXCEPT SELECT FROM asyncpool.stat_server
SELECT asyncpool.alter_cron('c', schedule => '@monthly'), asyncpool.logical_time()
SELECT asyncpool.schedule('SELECT asyncpool.snooze($1)', '1h'::pg_catalog.interval, name => 'sleepy', run_at => '2100-01-01', idempotency_key => 'i') AS sleepy \gset
SELECT asyncpool.alter_job(:sleepy, priority => 1, args_json => '["2h"]'), asyncpool.cancel(:sleepy, reason => 'r')
SELECT asyncpool.reassign('pg_monitor', current_user::pg_catalog.text)
SELECT attempt, status, error_code FROM asyncpool.job_attempts ORDER BY job_id, attempt
SELECT level, message FROM asyncpool.job_messages
SELECT kind, jobs_failed FROM asyncpool.stat_jobs WHERE pool OPERATOR(pg_catalog.=) 'p' ORDER BY 1
CREATE TABLE public.t (id pg_catalog.int4 PRIMARY KEY); INSERT INTO public.t VALUES (1), (2)
SET search_path = pg_catalog; SELECT asyncpool.schedule_batches('public.t', 'SELECT $1, $2') AS batches \gset
RESET search_path; SELECT asyncpool.wait(:batches)
SELECT asyncpool.enqueue('h', '1') IS NULL, asyncpool.expect('s') IS NULL
CALL asyncpool.await_jobs('{h}')
SELECT payload, asyncpool.renew(token), asyncpool.release(token) FROM asyncpool.claim('{h}')
SELECT asyncpool.complete(token, '2'), asyncpool.signal('s', '3') FROM asyncpool.claim('{h}')
SELECT asyncpool.fail(token) FROM asyncpool.claim('{h}')
SELECT asyncpool.limit_group('p', 'g', max_running => 1), asyncpool.limit_role('p', max_queued => 9)
SELECT max_running, max_queued FROM asyncpool.limits ORDER BY 1, 2
SELECT group_key FROM asyncpool.stat_groups WHERE group_key IS NOT NULL
SELECT asyncpool.uncron('c'), asyncpool.remove(asyncpool.task('t')), asyncpool.adopt(), asyncpool.stat_reset()
SELECT asyncpool.cron('tick', '1 second', 'SELECT 1')
END

my ($friendly, $hostile) = map { session($node, dbname => $_) } qw(friendly hostile);
my @errors;

for my $step (@tour)
{
	my ($expected, $got) = map { $_->attempt($step) } $friendly, $hostile;

	push @errors, $expected->{sqlstate} if $expected->{sqlstate} ne '00000';
	is( "$got->{sqlstate} $got->{stdout}",
		"$expected->{sqlstate} $expected->{stdout}",
		substr $step, 0, 70) or diag $got->{stderr};
}
is("@errors", '22012', 'only the step that was meant to fail did');

my @unvisited = grep { "@tour" !~ /\basyncpool\.$_\b/ } split /\n/, sql(
	$friendly, q{
	SELECT proname FROM pg_proc
	WHERE pronamespace = 'asyncpool'::regnamespace AND proname !~ '^_'
	UNION
	SELECT viewname FROM pg_views WHERE schemaname = 'asyncpool'});
is("@unvisited", '', 'the tour visits every function and view');

# Loading the journal, and firing a cron entry, happen with rights of their own.
$node->restart;
$hostile = session($node, dbname => 'hostile');
my $fired = q{SELECT last_job_id FROM asyncpool.cron_jobs};
my $last = sql($hostile, $fired);
becomes_cmp($hostile, $fired, 'ne', $last,
	'cron entries fire after a restart');

my $sprung = 'SELECT is_called FROM public.sprung';
is(sql($hostile, $sprung), 'f', 'no trap was sprung');
sqlstate($hostile, 'SELECT 1 = 1');
is(sql($hostile, $sprung), 't', 'although they work');

done_testing();
