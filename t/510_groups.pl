# Groups take turns, and groups and roles keep to their limits.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', conf => 'max_worker_processes = 12');
sql(
	$s, q{
	CREATE ROLE alice LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO alice;
	GRANT ALL ON sink, sink_seq_seq TO alice;
	SELECT create_pool('one', max_workers => 1);
	SELECT create_pool('p', min_workers => 4, max_workers => 4)});
my $alice = session($node, user => 'alice');

# submit(TARGET, POOL, KEY, COUNT, COMMAND, MORE): by default each job leaves its key.
sub submit
{
	my ($target, $pool, $key, $count, $command, @more) = @_;

	return sql($target,
		'SELECT max(schedule('
		  . join(', ',
			literal($command // "SELECT put('" . ($key // '-') . "')"),
			"pool => '$pool'", 'group_key => ' . ($key ? "'$key'" : 'NULL'), @more)
		  . ")) FROM generate_series(1, $count)");
}

sub run_pool_one
{
	sql($s, q{SELECT start('one'); SELECT drain('one')});
	return traces($s);
}

# The parameter
my $id = submit($s, 'p', 'a', 1,
	q{SELECT schedule('SELECT 1', name => 'heir'), spawn('SELECT 1', name => 'heir2', group_key => 'b')});
outcome($s, $id);
is(sql($s, q{SELECT string_agg(group_key, ' ' ORDER BY name) FROM jobs WHERE name LIKE 'heir%'}),
	'a b', 'a key is inherited, unless another is given');
$id = sql($s, q{SELECT id FROM schedule_graph('[{"command": "SELECT 1", "group_key": "g"}]')});
is(job($s, $id, 'group_key'), 'g', 'a graph takes one');
sql($s, q{SELECT cron('c', '0 0 1 1 *', 'SELECT 1', group_key => 'c'), alter_cron('c', group_key => 'd')});
is(job($s, sql($s, q{SELECT cron_run('c')}), 'group_key'), 'd', 'so does a cron entry');
is(sqlstate($s, "SELECT schedule('SELECT 1', group_key => $_->[0])"), $_->[1], "key $_->[0] is $_->[1]")
  for [ "''", 22023 ], [ "'*'", 22023 ], [ "repeat('x', 513)", 54000 ], [ "repeat('x', 512)", '00000' ];
is(sqlstate($s, "SELECT $_->[0]"), $_->[1], "$_->[0] is $_->[1]")
  for [ "limit_group('none', max_running => 1)", 42704 ], [ "limit_role('p', 'no_such_role', 1)", 42704 ],
  [ "limit_group('p', max_running => -2)", 22023 ], [ "limit_role('p', rate_limit => 'NaN')", 22023 ];

# Turns
sql($s, q{SELECT stop('one')});
submit($s, 'one', @$_) for [ 'a', 4 ], [ undef, 2 ], [ 'b', 1 ], [ 'u', 2, undef, 'priority => 1' ];
is( sql($s, q{SELECT group_key, queued, ready FROM stat_groups WHERE pool = 'one' ORDER BY 1}),
	"a|4|4\nb|1|1\nu|2|2\n|2|2", 'stat_groups counts each group');
is(sql($alice, 'SELECT count(*) FROM stat_groups'), 0, "and hides other roles' keys");
is(run_pool_one(), 'u u a - b a - a a', 'groups take turns within a priority');

my $gate = gate($node);
submit($s, 'one', 'a', 1, $gate->command);
submit($s, 'one', 'a', 2);
$gate->await;
submit($s, 'one', 'b', 1);
$gate->release;
is(run_pool_one(), 'b a a', 'a quiet group waits only for the running job');

# max_running
$gate->hold;
$id = submit($s, 'p', 'a', 6, $gate->command);
$gate->waiting_becomes(4, 'a lone group uses every worker');
$gate->release;
sql($s, q{SELECT drain('p'); SELECT limit_group('p', max_running => 1), limit_group('p', 'b', 2)});
$gate->hold;
$id = submit($s, 'p', 'a', 3, $gate->command);
submit($s, 'p', 'b', 3, $gate->command);
$gate->await(3);
is(outcome($s, submit($s, 'p', 'c', 1, 'SELECT 1')), 'ok', 'limited groups delay no other');
is( sql($s, q{SELECT group_key, running, ready, max_running FROM stat_groups WHERE pool = 'p' ORDER BY 1}),
	"a|1|2|1\nb|2|1|2", "a group's own limit overrides the default");
is(job($s, $id, 'status, wait_reason, attempts'), 'ready|group_limit|0', 'a limited job says why it waits');
is(job($alice, submit($alice, 'p', 'a', 1, 'SELECT 1'), 'wait_reason'),
	'group_limit', "a group's limit covers all roles");
sql($s, q{BEGIN; SELECT limit_group('p', max_running => 2); ROLLBACK});
sql($s, q{BEGIN; SAVEPOINT a; SELECT limit_group('p', 'a', 2); ROLLBACK TO a; COMMIT});
is(job($s, $id, 'wait_reason'), 'group_limit', 'a change that is rolled back does nothing');
sql($s, q{SELECT limit_group('p', max_running => -1)});
$gate->waiting_becomes(4, 'removing a limit sets jobs free');
$gate->release;
sql($s, q{SELECT drain('p'); SELECT limit_group('p', 'b', -1), limit_role('p', 'alice', 0)});
is(sql($s, 'SELECT * FROM limits'), 'p||alice|0|||', 'the view shows what is left');
$id = submit($alice, 'p', 'a', 1, 'SELECT 1');
is(outcome($s, submit($s, 'p', 'a', 1, 'SELECT 1')), 'ok', "a paused role does not hold up its group");
is(job($s, $id, 'wait_reason'), 'role_limit', 'but its own jobs wait');
sql($s, "SELECT alter_job($id, pool => 'one')");
is(outcome($s, $id), 'ok', 'limits belong to one pool');
sql($s, q{SELECT limit_role('p', 'alice', -1)});

# Parents
sql($s, q{SELECT limit_group('p', 'a', max_running => 1, max_queued => 1)});
is(outcome($s, submit($s, 'p', 'a', 1, q{SELECT schedule('SELECT 1')}, 'wait_for_children => true')),
	'ok', 'a waiting parent leaves its place to its child');
is(outcome($s, submit($s, 'p', 'a', 1, q{SELECT wait(array_agg(spawn('SELECT 1'))) FROM generate_series(1, 4)})),
	'ok', 'so does one that waits for room, or in wait()');
is(outcome($s, submit($s, 'p', 'a', 1, q{SELECT schedule('SELECT 1') FROM generate_series(1, 2)})),
	'failed 53400', 'a transaction that fills the limit by itself fails');

sql($s, q{SELECT limit_group('p', 'a', max_queued => -1)});
my $other = gate($node);
$gate->hold;
my $awaited = submit($s, 'one', 'z', 1, $gate->command);
my $parent = submit($s, 'p', 'a', 1, "SELECT wait($awaited); SELECT put('parent')");
await_waiters($s, $awaited);
submit($s, 'p', 'a', 1, $other->command . "; SELECT put('second')");
submit($s, 'p', 'a', 1, "SELECT put('third')");
$other->await;
$gate->release;
outcome($s, $awaited);
poll_sql($s, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'asyncpool worker' AND wait_event_type = 'Extension' AND state = 'active'});
is(job($s, $parent, 'status'), 'running', 'after its wait, a job waits for a place');
$other->release;
sql($s, q{SELECT drain('p')});
like(traces($s), qr/^second (parent third|third parent)$/, 'and goes on when it has one');

# The parent's child takes the only place, and stands at the gate.  The parent
# runs the PL/pgSQL statements, in which "child" is that job's id.
sub parent_of_gated_child
{
	my ($statements, @more) = @_;

	$gate->hold;
	my $child = literal($gate->command . "; SELECT put('child')");
	my $job = submit($s, 'p', 'a', 1,
		"DO \$\$ DECLARE child bigint := spawn($child); BEGIN $statements; END \$\$", @more);
	$gate->await;
	return $job;
}

sub interrupt
{
	my ($job) = @_;

	return sql($s, "SELECT pg_cancel_backend(pid) FROM stat_workers WHERE job_id = $job");
}

sub release_child
{
	$gate->release;
	sql($s, q{SELECT drain('p')});
	return traces($s);
}

# Waits that time out, until the child has started
my $brief_waits = q{LOOP PERFORM wait(child, '10ms'); EXIT WHEN status(child) <> 'ready'; END LOOP};
$parent = parent_of_gated_child("$brief_waits; PERFORM put('parent')");
sql($s, 'SELECT pg_sleep(0.1)');    # the wait's timeout has no outward sign
is(release_child(), 'child parent', 'a wait that times out also waits for a place');

$parent = parent_of_gated_child("$brief_waits; PERFORM put('parent')");
sql($s, "SELECT cancel($parent)");
is(outcome($s, $parent), 'canceled AP001', 'but can be canceled meanwhile');
is(release_child(), 'child', 'and then does no more');

$parent = parent_of_gated_child('PERFORM wait(child)');
interrupt($parent);
is(outcome($s, $parent), 'failed 57014', 'an error ends a wait although no place is free');
release_child();

my $catching = q{BEGIN PERFORM wait(child); EXCEPTION WHEN query_canceled THEN PERFORM put('caught'); END};
$parent = parent_of_gated_child(
	"BEGIN $catching; EXCEPTION WHEN query_canceled THEN PERFORM spawn('SELECT put(''again'')'); END");
interrupt($parent);
is(outcome($s, $parent), 'failed 53400', 'but the job may not catch it and go on');
is(release_child(), 'child', 'at any depth');

$parent = parent_of_gated_child($catching);
sql($s, q{SELECT limit_group('p', 'a', 2)});
interrupt($parent);
is(outcome($s, $parent), 'ok', 'it may if there is a place');
is(release_child(), 'caught child', 'and its handler runs');
sql($s, q{SELECT limit_group('p', 'a', 1)});

$parent = submit($s, 'p', 'a', 1,
	"DO \$\$ DECLARE child bigint := spawn('SELECT pg_advisory_xact_lock(1)');
	 BEGIN PERFORM pg_advisory_xact_lock(1); $brief_waits; END \$\$");
is(outcome($s, $parent), 'failed 40P01', "a deadlock with the job that has one's place is found");
sql($s, q{SELECT drain('p')});

$gate->hold;
submit($s, 'p', 'a', 1, $gate->command . '; LOCK sink');
$gate->await;
$id = submit($s, 'p', 'a', 1, 'SELECT 1');
sql($s, 'BEGIN; LOCK sink');
$gate->release;
is(sqlstate($s, "SELECT wait($id)"), '40P01', 'a deadlock through a limit is found');
sql($s, q{ROLLBACK; SELECT drain('p')});

# max_queued
sql($s, q{SELECT limit_group('p', 'a', 0, 2), limit_group('p', 'out', max_queued => 0)});
submit($s, 'p', 'a', 2, 'SELECT 1');
is(sqlstate($s, q{SELECT schedule('SELECT 1', pool => 'p', group_key => 'a', max_wait => '10ms')}),
	'53400', 'max_queued turns a job away');
is(sql($s, q{SELECT try_schedule('SELECT 1', pool => 'p', group_key => 'a') IS NULL}), 't', 'or gives NULL');
is(sqlstate($s, q{SELECT spawn('SELECT 1', pool => 'p', group_key => 'out')}), '53400', '0 does so at once');
$alice->start(q{SELECT schedule('SELECT 1', pool => 'p', group_key => 'a')});
poll_sql($s, 'SELECT wait_event_type = \'Extension\' FROM pg_stat_activity WHERE pid = ' . $alice->pid);
sql($s, q{SELECT limit_group('p', 'a', 1)});
is(outcome($s, $alice->output), 'ok', 'a submitter waits for room');

# rate_limit: the group has no job at all between these.
sql($s, q{SELECT limit_group('p', 'r', rate_limit => 0.001)});
outcome($s, submit($s, 'p', 'r', 1, 'SELECT 1'));
$id = submit($s, 'p', 'r', 4, 'SELECT 1', "name => 'paced'");
is(job($s, $id, 'wait_reason'), 'group_limit', 'a rate limit remembers the last start');
sql($s, q{SELECT limit_group('p', 'r', rate_limit => 20); SELECT drain('p')});
cmp_ok(sql($s, q{SELECT extract(epoch FROM max(started_at) - min(started_at)) FROM jobs WHERE name = 'paced'}),
	'>=', 0.14, 'and spaces the next ones');

# max_priority
sql($s, q{SELECT stop('one')});
submit($alice, 'one', 'first', 1, undef, 'priority => 1');
$id = submit($alice, 'one', 'early', 1, undef, 'priority => 9');
sql($s, q{SELECT limit_role('one', 'alice', max_priority => 1)});
becomes($s, "SELECT priority FROM jobs WHERE id = $id", 1, 'max_priority lowers a queued job');
submit($s, 'one', 'urgent', 1, undef, 'priority => 5', "depends_on => '{$id}'");
submit($s, 'one', 'middle', 1, undef, 'priority => 2');
is(job($s, $id, 'priority'), 1, 'and caps what it inherits');
is(job($s, submit($alice, 'one', 'late', 1, undef, 'priority => 9'), 'priority'), 1, 'and what is given');
like(run_pool_one(), qr/^middle first early /, 'which is what orders them');

# Jobs that clients claim
sql(
	$s, q{
	SELECT limit_group('p', 'h', max_running => 1);
	SELECT enqueue('mail', to_jsonb(k), pool => 'p', group_key => k) FROM unnest('{h,h,i,i}'::text[]) k});
my $claim = q{SELECT string_agg(payload #>> '{}', ' ') FROM claim('{mail}', 9)};
my $token = sql($s, q{SELECT token FROM claim('{mail}')});
is(sql($s, $claim), 'i i', 'a claimed job has a place');
sql($s, "SELECT complete($token)");
is(sql($s, $claim), 'h', 'until it is completed');
sql($s, q{SELECT cancel(array(SELECT id FROM jobs WHERE handler = 'mail'))});

sql($s, q{SELECT drop_pool('p'); SELECT create_pool('p')});
is(sql($s, q{SELECT count(*) FROM limits WHERE pool = 'p'}), 0, 'limits go with their pool');
is(outcome($s, submit($s, 'p', 'out', 1, 'SELECT 1')), 'ok', 'in memory too');

done_testing();
