# enqueue(), claim() and the functions that end or prolong a claim.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(new_standby);
use Test::More;

my $node = new_node('main', init => { allows_streaming => 1 },
	conf => 'max_prepared_transactions = 1');
sql($node, <<'SQL');
ALTER DATABASE postgres SET search_path = public, asyncpool;
CREATE TABLE log (what text);
CREATE ROLE alice LOGIN;
CREATE ROLE bob LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO PUBLIC;
SELECT asyncpool.create_pool('other');
SQL
my $s = session($node);
my $other = session($node);

sub shown
{
	my ($id, $columns) = @_;

	return "SELECT $columns FROM jobs WHERE id = $id";
}

sub attempts
{
	my ($id) = @_;

	return "SELECT attempt, status, started_at IS NOT NULL AND finished_at IS NOT NULL
		FROM job_attempts WHERE job_id = $id ORDER BY 1";
}

sub token
{
	my ($handler, $more) = @_;

	return sql($s, "SELECT token FROM claim('{$handler}'" . ($more // '') . ')');
}

sub claimed
{
	my ($handler, $more) = @_;
	my $id = sql($s, "SELECT enqueue('$handler'" . ($more // '') . ')');

	return ($id, token($handler));
}

sub is_stale
{
	my ($token, $why) = @_;

	is( join('|',
			sqlstate($s, "SELECT complete($token)"),
			sqlstate($s, "SELECT fail($token, 'late')"),
			sql($s,
				"SELECT complete($token, raise_error => false), renew($token), release($token)")),
		"AP005|AP005|{$token}|{$token}|{$token}",
		"a token is stale $why");
	return;
}

# The usual life of a job
my $id = sql($s, q{SELECT enqueue('mail', '{"to": 1}', meta => '{"m": 2}')});
my $after = sql($s, "SELECT schedule('SELECT 1', depends_on => ARRAY[$id])");
is( sql($s, shown($id, 'status, wait_reason, handler, payload, command, max_attempts')),
	'ready|unclaimed|mail|{"to": 1}||5', 'a job waits to be claimed');
is(token('sms'), '', 'another handler does not get it');
sql($s, 'BEGIN');
my $token = token('mail');
is(sql($s, 'SELECT pg_current_xact_id_if_assigned()'), '', 'a claim writes nothing');
sql($s, 'ROLLBACK');
is(sql($s, shown($id, 'status, attempts')), 'ready|0', 'a rollback gives it back');
is_stale($token, 'once its claim is rolled back');

($token, my $rest) = split /\|/, sql($s, q{SELECT * FROM claim('{sms,mail}', 10)}), 2;
is($rest, qq{$id|mail|{"to": 1}|1|{"m": 2}}, 'claim() returns the job');
cmp_ok($token, '<', 2**53, 'with a token that JavaScript can hold');
is( sql($s, q{SELECT id, pid, lease_until - started_at > '29s' FROM jobs WHERE status = 'running'}),
	"$id||t", 'it is running, with no process');
sql($s, "BEGIN; INSERT INTO log VALUES ('lost'); SELECT complete($token); ROLLBACK");
sql($s, "BEGIN; INSERT INTO log VALUES ('sent'); SELECT complete($token, '[{\"ok\": true}]')");
$other->start("SELECT complete($token, raise_error => false)");
becomes($node, q{SELECT count(*) FROM pg_locks WHERE NOT granted}, '1',
	'a second complete() waits for the first');
sql($s, 'COMMIT');
is($other->output, "{$token}", 'and loses');
is(sql($s, "SELECT result_json($id), wait($after), what FROM log"),
	'{"ok": true}|t|sent', 'the job ends with the transaction that commits');
is(sql($s, q{SELECT jobs_succeeded FROM stat_jobs WHERE kind = 'mail'}),
	'1', 'and is counted under its handler');
is_stale($token, 'once it is used');

($id, $token) = claimed('prepared');
sql($s, "BEGIN; SELECT complete($token); PREPARE TRANSACTION 'p'");
$other->start("SELECT complete($token, raise_error => false)");
becomes($node, q{SELECT count(*) FROM pg_locks WHERE NOT granted}, '1',
	'complete() waits for a prepared transaction');
sql($s, q{ROLLBACK PREPARED 'p'});
is($other->output, '{}', 'and wins if that rolls back');

# Order, pools and batches
sql($s, q{SELECT enqueue('n' || i % 2, to_jsonb(i), priority => i / 300) FROM generate_series(1, 300) i;
	SELECT enqueue('n0', '0', pool => 'other'), stop('other')});
is(sql($s, q{SELECT count(*) FROM claim('{n0}', pool => 'other')}), '0', 'a stopped pool offers nothing');
sql($s, q{CREATE TABLE got AS SELECT * FROM claim('{n1,n0}', 1000) WITH ORDINALITY});
is(sql($s, 'SELECT count(*), min(payload::int) FILTER (WHERE ordinality = 1) FROM got'),
	'300|300', 'priority comes first');
is(sql($s, 'SELECT complete(array_agg(token ORDER BY -id), jsonb_agg(payload ORDER BY -id)) FROM got'),
	'{}', 'a batch completes');
is(sql($s, 'SELECT count(*) FROM got WHERE result_json(id) = payload'), '300', 'each with its own result');

# Stale tokens, large results and jobs that have a state row already, in one call
sql($s, q{SELECT enqueue('mixed', to_jsonb(i), retry_delay => '0') FROM generate_series(1, 200) i;
	SELECT fail(token) FROM claim('{mixed}', 20);
	CREATE TABLE mixed AS
		SELECT *, to_jsonb((SELECT string_agg(md5(id || ' ' || i), '') FROM generate_series(1, 500) i)) AS result
		FROM claim('{mixed}', 200);
	SELECT release(array_agg(token)) FROM mixed WHERE payload::int % 50 = 0});
is(sql($s, 'SELECT cardinality(complete(array_agg(token ORDER BY md5(token::text)),
		jsonb_agg(result ORDER BY md5(token::text)), false)) FROM mixed'),
	'4', 'a mixed batch completes, but for its stale tokens');
is(sql($s, 'SELECT count(*), sum(attempt) FROM mixed WHERE CASE WHEN status(id) = \'ok\' THEN result_json(id) = result END'),
	'196|216', 'again each with its own result');

sql($s, q{SELECT alter_job(id, pool => 'default') FROM jobs WHERE pool = 'other'});
is(sql($s, q{SELECT payload FROM claim('{n0}')}), '0', 'a job keeps its handler in another pool');

sql($s, q{SELECT limit_group('default', 'slow', max_running => 1);
	SELECT enqueue('fair', to_jsonb(g), group_key => g) FROM unnest('{slow,a,b}'::text[]) g, generate_series(1, 2) ORDER BY g});
is(sql($s, q{SELECT string_agg(payload #>> '{}', ' ') FROM claim('{fair}', 9)}), 'a b slow a b', 'groups take turns, within their limits');

sql($s, q{SELECT enqueue('line', to_jsonb(i), serial_key => 'k') FROM generate_series(1, 2) i});
is(sql($s, q{SELECT payload, complete(token) FROM claim('{line}', 2)}), "$_|{}", "serial_key lets job $_ go alone")
  for 1, 2;
sql($s, qq{SELECT enqueue('latest', '$_', dedupe_key => 'd', on_duplicate => 'replace')}) for 1, 2;
is(sql($s, q{SELECT payload FROM claim('{latest}', 2)}), '2', 'a duplicate replaces the payload');

# Failing and giving back
($id, $token) = claimed('flaky', q{, max_attempts => 2, retry_delay => '0'});
sql($s, "SELECT release($token)");
is(sql($s, shown($id, 'status, attempts')), 'ready|0', 'release() spends no attempt');
is_stale($token, 'once it is released');
sql($s, 'SELECT fail(' . token('flaky') . ", 'try $_', 'why')") for 1, 2;
is(sql($s, shown($id, 'status, attempts, error_code, error_message, error_detail')),
	'failed|2|P0001|try 2|why', 'fail() spends one');
is(sql($s, "SELECT string_agg(error_message, ',' ORDER BY attempt) FROM job_attempts WHERE job_id = $id"),
	'try 1,try 2', 'each attempt is on record');
sql($s, "SELECT retry($id)");
sql($s, 'SELECT fail(' . token('flaky') . ', retry => false)');
is(sql($s, shown($id, 'status, attempts, error_code')), 'failed|1|AP004', 'a failure can be final');
(my $snoozed, $token) = claimed('snooze');
sql($s, "SELECT release($token, now() + '1h')");

# Leases, timeouts and cancels
($id, $token) = claimed('dies', ', max_attempts => 2');
sql($s, "SELECT renew($token, '1ms')");
becomes($s, shown($id, 'status, attempts, error_code'), 'ready|1|AP002', 'a lease runs out');
my $second = token('dies');
is_stale($token, 'once another has the job');
sql($s, "BEGIN; SELECT complete($second)");
sql($other, "SELECT renew($second, '1ms'), pg_sleep(0.05)");
is(sql($other, shown($id, 'status')), 'running', 'but not while the job is being completed');
sql($s, 'ROLLBACK');
becomes($s, shown($id, 'status, attempts'), 'failed|2', 'a job that always lapses fails');

for my $limit ('timeout', 'total_timeout')
{
	$id = sql($s, "SELECT enqueue('$limit', $limit => '200ms', max_attempts => 1)");
	$token = token($limit) || 1;
	becomes($s, shown($id, "status, error_code, renew($token)"), "failed|AP003|{$token}",
		"renewing does not outlast $limit");
}

($id, $token) = claimed('unwanted');
sql($s, "BEGIN; SELECT cancel($id); ROLLBACK");
is(sql($s, "SELECT renew($token)"), '{}', 'a cancel that rolls back leaves the claim');
is(sql($s, "SELECT cancel($id)"), '1', 'a claimed job can be canceled');
is_stale($token, 'once its job is canceled');
is(sql($s, attempts($id)), '1|canceled|t', 'its attempt is on record');

($id, $token) = claimed('unwanted', q{, retry_delay => '0'});
sql($s, "SELECT fail($token)");
token('unwanted');
sql($s, "SELECT cancel($id, 'too late'); SELECT retry($id)");
$token = token('unwanted');
sql($s, "BEGIN; SELECT fail($token); SELECT cancel($id); COMMIT");
is(sql($s, attempts($id)), "1|failed|t\n2|canceled|t\n3|failed|t",
	'also among others, unless the same transaction has ended it');

$id = sql($s, q{SELECT schedule($$SELECT asyncpool.enqueue('child')$$, wait_for_children => true)});
becomes($s, shown($id, 'status'), 'waiting', 'a parent waits for a job with a handler');
$token = token('child');
sql($s, "SELECT cancel($id)");
becomes($s, q{SELECT status FROM jobs WHERE handler = 'child'}, 'canceled', 'and takes it along');

# Rights and bad input
sql($s, 'SET ROLE alice');
($id, $token) = claimed('private');
sql($s, q{SELECT enqueue('private'); SET ROLE bob});
is(token('private'), '', "a role cannot claim another's job");
is(sqlstate($s, "SELECT $_($token)"), '42501', "nor call $_() on it") for qw(complete fail renew release);
sql($s, 'RESET ROLE; GRANT alice TO bob; SET ROLE bob');
is(sql($s, q{SELECT complete(token) FROM claim('{private}')}), '{}', 'a member can');
sql($s, 'RESET ROLE');

is(sqlstate($s, "SELECT $_"), '22023', "$_ is refused")
  for (
	q{enqueue(NULL)}, q{enqueue('')}, q{enqueue('h', settings => '{}')},
	q{claim(NULL)}, q{claim('{NULL}')}, q{claim('{h}', -1)}, q{claim('{h}', lease => '0')},
	q{complete('{1,2}', '[1]')}, q{release(1, 'infinity')},
	q{schedule_graph('[{"handler": "h", "command": "SELECT 1"}]')},
	q{schedule_graph('[{"payload": 1, "command": "SELECT 1"}]')},
	"alter_job($snoozed, command => 'SELECT 1')");
is(sqlstate($s, q{SELECT claim('{h}', pool => 'none')}), '42704', 'so is an unknown pool');

# A restart, and a failover
my $standby = new_standby($node, 'standby');
$_->quit for $s, $other;
$node->restart;
$s = session($node);
is(sql($s, shown($id, 'status, attempts')), 'ready|0', 'a restart spends no attempt');
is(sql($s, shown($snoozed, 'status, attempts')), 'delayed|0', 'and keeps the time of a release');
$second = token('private');
is_stale($token, 'after a restart');

$node->wait_for_catchup($standby);
is(sqlstate($standby, q{SELECT claim('{private}')}), '25006', 'a standby offers nothing');
$s->quit;
$node->stop;
$standby->promote;
$s = session($standby);
$token = token('private');
is_stale($second, 'after a failover');
is(sql($s, "SELECT complete($token)"), '{}', 'and the new claim is good');

done_testing();
