# For every function and view: one role cannot read, run or disturb another's
# jobs.  Whatever of alice's may hold data contains the word "secret", and what
# only describes her work contains "private".

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main', conf => 'max_worker_processes = 16');
my $admin = session($node);

sql(
	$admin, q{
	CREATE ROLE alice LOGIN;
	CREATE ROLE bob LOGIN;
	CREATE ROLE deputy LOGIN IN ROLE alice;
	CREATE ROLE aloof LOGIN NOINHERIT IN ROLE alice;
	CREATE ROLE monitor LOGIN IN ROLE pg_read_all_stats;
	CREATE ROLE outsider LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO alice, bob, aloof, monitor;
	SELECT asyncpool.alter_pool('default', min_workers => 8, max_workers => 8);
	CREATE FUNCTION leak(text) RETURNS boolean COST 0.0001 LANGUAGE plpgsql
		AS $$BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END$$});

my ($alice, $bob, $deputy, $aloof, $monitor) =
  map { session($node, user => $_) } qw(alice bob deputy aloof monitor);
my $gate = gate($node);

my %submission = (
	ok => q{'SELECT $1 AS private', 'secret'::text},
	failed => q{'SELECT $1::integer AS private', 'secret'::text},
	delayed => q{'SELECT $1 AS private', 'secret'::text, run_at => now() + '1 day'},
	running => qq{'SELECT asyncpool.report_progress(1, 2, \$1) AS private,
		@{[ $gate->call ]}', 'secret'::text});
my %job;

for my $function (qw(schedule spawn))
{
	for my $status (sort keys %submission)
	{
		my $keys =
		  $function eq 'schedule'
		  ? ", dedupe_key => 'secret $status', serial_key => 'secret $status'"
		  : '';
		my $id = $job{"$function $status"} = sql(
			$alice, qq{
			SELECT asyncpool.$function($submission{$status},
				name => 'private', task => 'private'$keys)});

		await_status($alice, $id, $status);
	}
}
$job{'schedule canceled'} = sql(
	$alice, qq{
	SELECT asyncpool.schedule('SELECT 1', task => 'private',
		depends_on => ARRAY[$job{'schedule failed'}])});
await_status($alice, $job{'schedule canceled'}, 'canceled');
sql($alice,
	q{SELECT asyncpool.cron('private', '@yearly', 'SELECT $1 AS private', 'secret'::text)});
$gate->await(2);

my $everything = q{
	SELECT * FROM asyncpool.jobs WHERE owner = 'alice' ORDER BY id;
	SELECT * FROM asyncpool.cron_jobs WHERE owner = 'alice'};
my $before = sql($admin, $everything);
my $all_ids = join ', ', values %job;
my %covered;

# Run SQL, and return its SQLSTATE and all that it printed.
sub probe
{
	my ($session, $sql) = @_;
	my $result = $session->attempt($sql);

	$covered{$_} = 1 for $sql =~ /\basyncpool\.(\w+)/g;
	return ($result->{sqlstate}, "$result->{stdout}$result->{stderr}");
}

# Each statement, with each of alice's jobs for ID, fails and tells nothing.
sub is_refused
{
	my ($session, $name, @statements) = @_;
	my @breaches;

	for my $statement (@statements)
	{
		for my $kind (sort keys %job)
		{
			my $sql = $statement =~ s/\bID\b/$job{$kind}/gr;
			my ($state, $output) = probe($session, $sql);

			push @breaches, "$kind: $sql: $state $output"
			  if $state ne '42501' || $output =~ /secret|private/;
		}
	}
	is_deeply(\@breaches, [], $name);
	return;
}

# A call in its three forms, and hidden behind a job of the caller's own.
sub forms
{
	my ($call) = @_;

	return map { $call =~ s/IDS/$_/r } 'ID', 'ARRAY[ID]', q{'{ID}'},
	  q{ARRAY[asyncpool.spawn('SELECT 1'), ID]};
}

my %controls = (
	alter_job => [ forms('SELECT asyncpool.alter_job(IDS, priority => 9)') ],
	prioritize => [ forms('SELECT asyncpool.prioritize(IDS, 9)') ],
	(map { $_ => [ forms("SELECT asyncpool.$_(IDS)") ] } qw(cancel remove retry detach)),
	result => ['SELECT * FROM asyncpool.result(ID) AS t(value text)'],
	result_json => ['SELECT asyncpool.result_json(ID)'],
	depends_on => [
		(   map { "SELECT asyncpool.$_('SELECT 1', depends_on => ARRAY[ID], priority => 9)" }
			  qw(schedule try_schedule spawn try_spawn)),
		q{SELECT asyncpool.schedule_graph('[{"command": "SELECT 1", "depends_on": [ID]}]')}
	],
	'a job' => [q{SELECT asyncpool.wait(asyncpool.spawn('SELECT asyncpool.cancel(ID)'))}]);
my %observations = (
	status => ['SELECT asyncpool.status(ID)'],
	wait => [ forms(q{SELECT asyncpool.wait(IDS, '10ms')}) ],
	wait_any => [ forms(q{SELECT asyncpool.wait_any(IDS, '10ms')}) ],
	watch => [ forms(q{CALL asyncpool.watch(IDS, '10ms')}) ],
	graph => [
		forms('SELECT asyncpool.graph(IDS)'),
		q{SELECT asyncpool.graph(ID, 'mermaid')}
	]);
my %calls = (%controls, %observations);

is_refused($bob, "bob is refused: $_", @{ $calls{$_} }) for sort keys %calls;
is_refused($aloof, 'so is a member of alice who does not inherit',
	map { $_->[0] } values %calls);
is_refused($monitor, "pg_read_all_stats is refused: $_", @{ $controls{$_} })
  for sort keys %controls;

# A session is judged by its current role, not the one that logged in.
sql($admin, 'SET ROLE bob');
is_refused($admin, 'SET ROLE gives up the rights of a superuser',
	map { $_->[0] } values %calls);
sql($admin, 'RESET ROLE');

my @listings = (
	(   map { "SELECT * FROM asyncpool.$_" }
		  qw{jobs tasks cron_jobs stat_workers stat_pools stat_scaling stat_server
		  _spawned(false) _spawned(true) _cron_jobs() _stat_workers() _stat_pools()
		  _stat_scaling() _stat_server()}),
	"SELECT j.* FROM unnest(ARRAY[$all_ids]) id, asyncpool._job(id) j",
	"SELECT * FROM asyncpool._spawned(false, ARRAY[$all_ids])",
	'SELECT id FROM asyncpool.jobs WHERE leak(task) AND leak(args::text)',
	'SELECT run FROM asyncpool.tasks WHERE leak(task)',
	'SELECT * FROM asyncpool._runs()',
	q{SELECT r.* FROM asyncpool._runs() i, asyncpool._run(i.task, 'alice'::regrole, i.run) r},
	'SELECT active FROM asyncpool.cron_jobs WHERE leak(name)',
	'SELECT query, application_name, backend_type FROM pg_stat_activity WHERE usename = \'alice\'',
	q{SELECT * FROM pg_stats WHERE schemaname = 'asyncpool'});

sql($admin, 'ANALYZE asyncpool.job, asyncpool.job_state, asyncpool.cron_entry');
for my $listing (@listings)
{
	unlike(join(' ', probe($bob, $listing)),
		qr/^(?!00000)|secret|private/, "bob learns nothing from: $listing" =~ s/\d{3,}/N/gr);
	next if $listing =~ /pg_stat_activity/;
	unlike(join(' ', probe($monitor, $listing)),
		qr/^(?!00000)|secret/, 'and pg_read_all_stats no data');
}
is(sql($bob, "SELECT count(*) FROM asyncpool.jobs WHERE id IN ($all_ids)"),
	0, "bob's view has no row of alice's");

my $description = q{
	SELECT id, name, task, run, pool, owner, command, status, priority, attempts, pid,
		progress_done, progress_total, error_code
	FROM asyncpool.jobs WHERE owner = 'alice' ORDER BY id;
	SELECT to_jsonb(t) - 'time_left' FROM asyncpool.tasks t WHERE owner = 'alice';
	SELECT name, schedule, command, active, next_run_at, last_status, pool
	FROM asyncpool.cron_jobs WHERE owner = 'alice';
	SELECT job_id, job_name FROM asyncpool.stat_workers
	WHERE usename = 'alice' AND job_id IS NOT NULL ORDER BY 1};
is(sql($monitor, $description),
	sql($admin, $description), 'pg_read_all_stats sees every row');
is( sql(
		$monitor, q{
		SELECT max(num_nonnulls(args, dedupe_key, serial_key, progress_message,
			error_message, error_detail, error_hint, error_context))
		FROM asyncpool.jobs WHERE owner = 'alice'}),
	0,
	'with the columns that can hold data left empty');

my @leaks;
for my $statement (map { @$_ } values %observations)
{
	push @leaks, grep { /secret/ }
	  map { probe($monitor, $statement =~ s/\bID\b/$_/gr) } values %job;
}
is_deeply(\@leaks, [], 'no function shows it that data either');

# Names and keys are each role's own.
is((probe($bob, "SELECT asyncpool.$_('private')"))[0],
	'42704', "$_() does not find alice's")
  for qw(task uncron cron_run);
is((probe($bob, "SELECT asyncpool.$_"))[0], '42501', "bob is refused: $_")
  for map({ "$_('private', owner => 'alice')" } qw(alter_cron uncron cron_run)),
  q{reassign('alice', 'bob')}, q{reassign('bob', 'alice')};
is((probe($bob, 'SELECT asyncpool.logical_time()'))[1], '', 'a session has no logical time');
my $twin = sql(
	$bob, q{
	SELECT asyncpool.schedule('SELECT current_user AS who', task => 'private',
		dedupe_key => 'secret delayed', serial_key => 'secret running')});
is(sql($bob, "SELECT asyncpool.result_json($twin)"),
	'[{"who": "bob"}]', "alice's keys neither match nor hold up bob's job");
is(sql($bob, q{SELECT asyncpool.task('private')}),
	"{$twin}", 'a task of the same name is another task');
is( (   probe(
			$bob, q{
			SELECT asyncpool.cron('private', '@daily', 'SELECT 1');
			SELECT asyncpool.remove(asyncpool.task('private'));
			SELECT asyncpool.uncron('private')}))[0],
	'00000',
	'and a cron entry another entry');

is( (   probe(
			$bob, q{
			SELECT asyncpool.current_job(), asyncpool.current_priority(),
				asyncpool.drain(timeout => '1ms'), asyncpool.cron_next('@daily') IS NULL}))[1],
	'||f|f',
	'the functions that take no job tell of none');
is( (   probe(
			$bob, q{
			SELECT asyncpool.wait(asyncpool.spawn($$
				SELECT asyncpool.report_progress(2, 2, 'bob was here');
				SELECT asyncpool.dependency('private')$$))}))[0],
	'42704',
	"a job has no dependency by the name of alice's");

sql($node, 'CREATE TABLE not_for_bob (id integer PRIMARY KEY)');
is((probe($bob, q{SELECT asyncpool.schedule_batches('not_for_bob', 'SELECT $1, $2')}))[0],
	'42501', 'batches need the right to read the table');
is((probe($bob, q{SELECT asyncpool.snooze('1s')}))[0], '55000', 'only a job can snooze');
for my $source (
	qw(job_attempts job_messages stat_jobs _stat_jobs() limits _limits() stat_groups _stat_groups()),
	map { "$_($job{'schedule failed'})" } qw(_job_attempts _job_messages))
{
	my ($state, $output) = probe($bob, "SELECT * FROM asyncpool.$source");

	is($state, '00000', "bob can read $source");
	unlike($output, qr/secret|alice/, "and finds nothing of alice's");
}

my @administration = (
	q{create_pool('mine')}, q{alter_pool('default', max_workers => 1)},
	q{drop_pool('default')}, q{stop(wait => false)},
	q{start()}, q{stat_reset()},
	q{limit_group('default', max_running => 0)}, q{limit_role('default', max_running => 0)},
	q{adopt()});
for my $call (@administration)
{
	is(join(' ', map { (probe($_, "SELECT asyncpool.$call"))[0] } $bob, $monitor),
		'42501 42501', "only for superusers: $call");
}
sql($admin, 'GRANT EXECUTE ON FUNCTION asyncpool.create_pool TO bob');
is(sqlstate($bob, q{SELECT asyncpool.create_pool('mine')}), '00000', 'until granted');

is( sql(
		$admin, q{
		SELECT count(*) FROM pg_class, unnest('{bob,monitor}'::name[]) AS role
		WHERE relnamespace = 'asyncpool'::regnamespace AND CASE relkind
			WHEN 'r' THEN has_table_privilege(role, oid,
				'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')
			WHEN 'S' THEN has_sequence_privilege(role, oid, 'USAGE, UPDATE')
			WHEN 'v' THEN has_table_privilege(role, oid, 'INSERT, UPDATE, DELETE, TRIGGER')
		END}),
	0,
	'the journal is closed');
like((probe($bob, 'SELECT asyncpool._guard_journal()'))[0],
	qr/^(?!00000|08006)/, 'its guard cannot be called by hand');
is((probe($bob, 'SELECT asyncpool._admit_row()'))[0], '39P01', 'nor can its other trigger');
sql($node, q{SET ROLE alice; SELECT asyncpool.enqueue('hers'), asyncpool.enqueue('hers'), asyncpool.expect('hers')});
my $token = sql($node, q{SELECT token FROM asyncpool.claim('{hers}', lease => '1h')});
is((probe($bob, q{CALL asyncpool.await_jobs('{hers}', '1ms'); SELECT * FROM asyncpool.claim('{hers}')}))[1],
	'', "alice's jobs cannot be claimed");
is((probe($bob, "SELECT asyncpool.$_($token)"))[0], '42501', "$_() refuses alice's token")
  for qw(complete fail renew release);
is((probe($bob, q{SELECT asyncpool.signal('hers')}))[0], '42704', "alice's job cannot be signaled");
is((probe($bob, q{BEGIN; SELECT asyncpool.enqueue('his'), asyncpool.expect('his'); ROLLBACK}))[0],
	'00000', 'anyone can submit work to be done outside');
sql($node, q{SELECT asyncpool.remove(array_agg(id)) FROM asyncpool.jobs WHERE 'hers' IN (handler, signal)});
is((probe($bob, 'SELECT asyncpool._complete_signatures()'))[0], '39P03', 'or the event trigger');
is(sqlstate($node, "SELECT $_", user => 'outsider'),
	'42501', "without USAGE on the schema: $_")
  for q{asyncpool.spawn('SELECT 1')}, '* FROM asyncpool.jobs';

is(sql($admin, $everything), $before, "after all that, alice's jobs are as they were");

my @uncovered = grep { !$covered{$_} } split /\n/, sql(
	$admin, q{
	SELECT proname FROM pg_proc
	WHERE pronamespace = 'asyncpool'::regnamespace AND proname !~ '^_(role_ref|type_ref|job_template)_'
		AND prorettype NOT IN ('internal'::regtype, 'fdw_handler'::regtype)
	UNION
	SELECT relname FROM pg_class
	WHERE relnamespace = 'asyncpool'::regnamespace AND relkind = 'v'});
is("@uncovered", '', 'every function and view has been tried');

is(sql($deputy, $everything), $before, "a role with alice's privileges sees it all");
is(sql($deputy, "SELECT asyncpool.cancel($job{'schedule running'})"),
	1, 'and controls her jobs');
$gate->release;
sql($deputy, "SELECT asyncpool.retry($job{'schedule running'})");
is( sql(
		$deputy, qq{
		SELECT asyncpool.wait($job{'schedule running'});
		SELECT owner FROM asyncpool.jobs WHERE id = $job{'schedule running'}}),
	"t\nalice",
	'which remain hers');

done_testing();
