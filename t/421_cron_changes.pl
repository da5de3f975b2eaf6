# Changing cron entries, handing them and jobs to other roles, and refusing an
# entry that a restart would silence.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use Test::More;

my ($node, $s) = job_node('main', conf => "max_worker_processes = 16\ntimezone = 'UTC'");

sql(
	$s, q{
	CREATE ROLE alice LOGIN;
	CREATE ROLE bob LOGIN;
	CREATE ROLE deputy LOGIN IN ROLE alice;
	GRANT USAGE ON SCHEMA asyncpool TO PUBLIC;
	SELECT create_pool('other')});
my ($alice, $bob, $deputy) = map { session($node, user => $_) } qw(alice bob deputy);

# Fires an entry, and returns the result of its job.
sub result_of
{
	my ($session, $arguments) = @_;
	my $id = sql($session, "SELECT cron_run($arguments)");

	return sql($session, "SELECT result_json($id)");
}

# The whole definition, and changing part of it
sql(
	$alice, q{
	SELECT cron('e', '@yearly', 'SELECT $1 AS v', 7, priority => 3, pool => 'other',
		timeout => '1 min', max_attempts => 2, retry_delay => '5 s', settings => '{"work_mem": "5MB"}',
		notify => 'done', wait_for_children => true, total_timeout => '1 h', retry_on => '{40}',
		meta => '{"a": 1}')});
my $definition = q{
	SELECT schedule, command, args, priority, pool, timeout, max_attempts, retry_delay,
		settings ->> 'work_mem', notify, wait_for_children, total_timeout, retry_on, meta
	FROM cron_jobs WHERE name = 'e'};
my $rest = 'other|00:01:00|2|00:00:05|5MB|done|t|01:00:00|{40}|{"a": 1}';
is(sql($alice, $definition), "\@yearly|SELECT \$1 AS v|[\"7\"]|3|$rest", 'cron_jobs shows the definition');

my $next = q{SELECT next_run_at FROM cron_jobs WHERE name = 'e'};
my $due = sql($alice, $next);
sql($alice, q{SELECT alter_cron('e', priority => 0, command => 'SELECT $1 + 1 AS v')});
is(sql($alice, $definition), "\@yearly|SELECT \$1 + 1 AS v|[\"7\"]|0|$rest",
	'alter_cron() changes only what is given');
is(sql($alice, $next), $due, 'and leaves the next firing');
is(result_of($alice, q{'e'}), '[{"v": 8}]', 'a new command gets the old arguments');
sql($alice, q{SELECT alter_cron('e', args => 20)});
is(result_of($alice, q{'e'}), '[{"v": 21}]', 'args replaces them');
sql($alice, q{SELECT alter_cron('e', args_json => '[30]')});
is(result_of($alice, q{'e'}), '[{"v": 31}]', 'and so does args_json');
sql($alice, q{SELECT alter_cron('e', active => false)});
is(sql($alice, $next), '', 'an inactive entry has no next firing');
sql($alice, q{SELECT alter_cron('e', active => true)});
is(sql($alice, $next), $due, 'until it is activated');

for my $case (
	[ q{alter_cron('none', active => false)}, '42704' ],
	[ q{alter_cron('e', schedule => '02:00')}, '22023' ],
	[ q{alter_cron('e', command => 'SELECT 1')}, '22023' ],
	[ q{alter_cron('e', max_attempts => 0)}, '22023' ],
	[ q{alter_cron('e', pool => 'none')}, '42704' ],
	[ q{alter_cron('e', owner => 'no such role')}, '42704' ],
	[ q{alter_cron('e', new_owner => 'bob')}, '42501' ],
	[ q{uncron('none')}, '42704' ],
	[ q{uncron('none', if_exists => true)}, '00000' ],
	[ q{reassign('alice', NULL)}, '22023' ],
	[ q{reassign('alice', 'bob')}, '42501' ])
{
	is(sqlstate($alice, "SELECT $case->[0]"), $case->[1], $case->[0]);
}

# Time zones
my $show_zone = q{$$SELECT current_setting('TimeZone') AS z$$};
sql(
	$bob, qq{
	SET TimeZone = 'Europe/Paris';
	SELECT cron('zoned', '\@yearly', $show_zone, time_zone => 'asia/tokyo');
	SELECT cron('plain', '\@yearly', $show_zone)});
is(result_of($bob, q{'zoned'}), '[{"z": "Asia/Tokyo"}]', "time_zone is the job's TimeZone");
is(result_of($bob, q{'plain'}), '[{"z": "Europe/Paris"}]', "without it the job has the session's");
sql($bob, q{SELECT alter_cron('plain', time_zone => 'UTC')});
is(result_of($bob, q{'plain'}), '[{"z": "UTC"}]', 'alter_cron() sets it too');

# Schedules that are easily misread
is(sqlstate($s, "SELECT cron_next('$_')"), '22023', "$_ is ambiguous") for '1Y6M', '1y 6m', '6M 1d';
is( sql($s, "SELECT cron_next('$_->[0]', '2030-01-01') - '2030-01-01'"), $_->[1], "$_->[0] is clear")
  for [ '1 hour and 30 minutes', '01:30:00' ], [ 'pt15m', '00:15:00' ], [ '1H30M', '01:30:00' ];
like($s->attempt("SELECT cron('odd', $_->[0], 'SELECT 1', time_zone => '$_->[1]')")->{stderr},
	qr/NOTICE.*$_->[2]/, "a notice for $_->[0] in $_->[1]")
  for [ q{'1 day 02:00:00'}, 'UTC', 'one interval' ], [ q{'@daily'}, 'Etc/GMT+3', 'west of' ],
  [ q{'0 9 1-7 * mon'}, 'UTC', 'either day' ];

# Other roles' entries
sql($alice, q{SELECT cron('who', '@yearly', 'SELECT current_user AS u')});
is(result_of($deputy, q{'who', owner => 'alice'}), '[{"u": "alice"}]', 'a deputy fires an entry as its owner');
sql($deputy, q{SELECT alter_cron('who', priority => 4, owner => 'alice'); SELECT uncron('e', owner => 'alice')});
is(sql($alice, 'SELECT name, priority FROM cron_jobs'), 'who|4', 'and changes and deletes entries');
sql($s, q{SELECT alter_cron('odd', owner => 'bob')});
is(sql($s, q{SELECT owner FROM cron_jobs WHERE name = 'odd'}), 'bob', "owner hands over one's own entry");
sql($s, q{SELECT alter_cron('who', owner => 'alice', new_owner => 'bob')});
is(sql($bob, q{SELECT last_status FROM cron_jobs WHERE name = 'who'}), 'ok', "new_owner hands over another's");
is(result_of($bob, q{'who'}), '[{"u": "bob"}]', 'which then runs as its new owner');
sql($alice, q{SELECT cron('who', '@yearly', 'SELECT 1')});
is(sqlstate($s, q{SELECT reassign('alice', 'bob')}), '42710', 'a namesake is not overwritten');

# reassign()
sql($s, 'CREATE ROLE leaver LOGIN; CREATE ROLE heir LOGIN; CREATE TABLE d AS SELECT 0 AS n; GRANT SELECT ON d TO PUBLIC');
my $leaver = session($node, user => 'leaver');
my $failed = sql($leaver, q{SELECT schedule('SELECT current_user AS u, 1 / n AS n FROM d', task => 't')});
await_status($s, $failed, 'failed');
sql($leaver, q{SELECT cron('kept', '@yearly', 'SELECT 1')});
my $pending = sql(
	$leaver, q{
	SELECT schedule('SELECT current_user AS u', pool => 'other', task => 't', serial_key => 'k',
		dedupe_key => 'k', run_at => now() + '1 day')});
sql($s, q{BEGIN; SELECT reassign('leaver', 'heir'); ROLLBACK});
is(sql($s, "SELECT owner FROM jobs WHERE id = $pending"), 'leaver', 'reassign() can be rolled back');
is(sql($s, q{SELECT reassign('leaver', 'heir')}), 3, 'it counts jobs and entries');
my $heir = session($node, user => 'heir');
is(sql($heir, q{SELECT name FROM cron_jobs}), 'kept', 'the entry has changed hands');
is(sql($heir, q{SELECT schedule('SELECT 1', dedupe_key => 'k')}), $pending, 'so has a dedupe key');
is(sql($s, q{SELECT owner, status FROM tasks WHERE task = 't'}), 'heir|failed', 'and a run');
sql($s, 'UPDATE d SET n = 1');
sql($heir, "SELECT retry($failed), alter_job($pending, run_at => now())");
is( sql($heir, "SELECT result_json($failed), result_json($pending)"),
	'[{"n": 1, "u": "heir"}]|[{"u": "heir"}]',
	'the jobs run as their new owner');

# An entry whose owner is gone
my $oid = sql($s, q{CREATE ROLE gone LOGIN; SELECT 'gone'::regrole::oid});
sql(
	$s, q{
	BEGIN;
	SET LOCAL ROLE gone;
	SELECT cron('orphan', '50 ms', 'SELECT current_user AS u');
	RESET ROLE;
	DROP ROLE gone;
	COMMIT});
becomes($s, q{SELECT active FROM cron_entry WHERE name = 'orphan'}, 'f', 'an orphan is deactivated when due');
is( sql($s, q{SELECT owner, active, next_run_at, last_status, last_error FROM cron_jobs WHERE name = 'orphan'}),
	"|f||failed|its owner, role $oid, has been dropped",
	'and kept, as failed');
is(sqlstate($s, "SELECT alter_cron('orphan', active => true, owner => '$oid')"), '42501', 'it cannot be activated');
is(sql($s, "SELECT reassign('$oid', 'heir')"), 1, 'until it is handed over');
sql($heir, q{SELECT alter_cron('orphan', active => true)});
becomes($heir, q{SELECT last_success_at IS NOT NULL AND last_error IS NULL FROM cron_jobs WHERE name = 'orphan'},
	't', 'and then it fires again');

# Preloading
my $define = q{SELECT cron('p', '@yearly', 'SELECT 1')};
sql($_, 'SET asyncpool.require_preload = on') for $s, $bob;
is(sqlstate($s, $define), '55000', 'an entry that a restart would silence is refused');
is(sqlstate($s, q{SELECT cron('p', '@yearly', 'SELECT 1', active => false)}), '00000', 'unless inactive');
is(sqlstate($s, q{SELECT alter_cron('p', active => true)}), '55000', 'and so is activating it');
is(sqlstate($bob, q{SELECT alter_cron('who', priority => 1)}), '00000', 'existing entries can be changed');

sql($s, q{ALTER SYSTEM SET shared_preload_libraries = 'plpgsql'});
unlike($bob->attempt($define)->{stderr}, qr/plpgsql/, 'the hint keeps the setting from ordinary roles');
my ($hint) = $s->attempt($define)->{stderr} =~ /^HINT:  (.*)/m;
is($hint, q{ALTER SYSTEM SET shared_preload_libraries = 'plpgsql', 'asyncpool';}, 'and keeps the other libraries');
sql($s, $hint);
is(sqlstate($bob, $define), '00000', 'running the hint is enough');
$node->restart;
is(sql($node, 'SELECT preloaded FROM stat_server'), 't', 'and the next start preloads');

done_testing();
