# expect() and signal(), and the waits of await_jobs().

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
sql($node, <<'SQL');
ALTER DATABASE postgres SET search_path = public, asyncpool;
CREATE ROLE bob LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO PUBLIC;
SQL
my $s = session($node);
my $other = session($node);

sub shown
{
	my ($name, $columns) = @_;

	return "SELECT $columns FROM jobs WHERE name = '$name'";
}

sql($s, q{SELECT expect('paid', name => 'paid')});
is(sql($s, shown('paid', 'status, wait_reason, signal')), 'waiting|signal|paid', 'a job waits for its signal');
is(sqlstate($s, q{SELECT signal('unheard of')}), '42704', 'a signal must be expected');
sql($s, q{BEGIN; SELECT signal('paid', '0'); ROLLBACK});
is(sql($s, q{BEGIN; SELECT signal('paid', '{"n": 1}'), signal('paid', '2')}), 't|f', 'the first signal wins');
$other->start(q{SELECT signal('paid', '3')});
becomes($node, 'SELECT count(*) FROM pg_locks WHERE NOT granted', '1', 'another waits for it');
sql($s, 'COMMIT');
is($other->output, 'f', 'and loses');
is(sql($s, shown('paid', 'status, result_json(id)')), 'ok|{"n": 1}', 'its payload is the result');

sql($s, q{BEGIN; SELECT expect('own', name => 'own'); SELECT signal('own'); COMMIT});
is(sql($s, shown('own', 'result_json(id) IS NULL')), 't', 'a job can be signaled before it commits');

like(sql($s, q{SELECT graph(ARRAY[enqueue('drawn'), expect('sketched')], 'mermaid')}),
	qr/drawn.*sketched/s, 'a picture labels jobs by handler and by signal');

# A signal against a deadline
sql($s, q{SELECT expect('late', name => 'late', total_timeout => '10ms')});
becomes($s, shown('late', 'status, error_code'), 'failed|AP003', 'a deadline passes');
is(sql($s, q{SELECT signal('late')}), 'f', 'and the signal comes too late');

for my $end ('COMMIT', 'ROLLBACK')
{
	my $won = sql($s, qq{SELECT expect('$end', name => '$end', total_timeout => '300ms') \\gset
		BEGIN; SELECT signal('$end'), pg_sleep(0.35); $end});

	becomes($s, shown($end, 'status'), $won eq 't|' && $end eq 'COMMIT' ? 'ok' : 'failed',
		"a signal that is open past the deadline is decided by its $end");
}

# A signal that comes early is kept, across a restart.
sql($s, q{SELECT schedule_graph('[
	{"name": "charge", "handler": "charge", "payload": [1]},
	{"name": "hook", "signal": "hook", "depends_on": ["charge"], "total_timeout": "1 ms"},
	{"name": "approve", "signal": "approve", "depends_on": ["hook"]},
	{"name": "last", "command": "SELECT 1", "depends_on": ["approve"]}]')});
is(sql($s, q{SELECT signal('hook', '"early"'), signal('hook')}), 't|f', 'a blocked job takes one signal');
$_->quit for $s, $other;
$node->restart;
$s = session($node);
is(sql($s, shown('hook', q{status, signal('hook')})), 'blocked|f', 'and still waits for its dependency');
is(sql($s, q{SELECT payload, complete(token) FROM claim('{charge}')}), '[1]|{}', 'a step is claimed');
is(sql($s, shown('hook', 'result_json(id)')), '"early"', 'the kept signal ends its job');
is(sql($s, shown('approve', 'cancel(id)')), '1', 'a waiting job can be canceled');
is(sql($s, q{SELECT signal('approve')}), 'f', 'and then takes no signal');
sql($s, shown('approve', 'retry(id)'));
is(sql($s, q{SELECT signal('approve')}), 't', 'until it is retried');
is(sql($s, shown('last', 'wait(id)')), 't', 'the graph ends');

# Idle applications
is(sqlstate($s, q{BEGIN; CALL await_jobs('{h}'); ROLLBACK}), '55000', 'await_jobs() refuses a transaction block');
is(sqlstate($s, q{CALL await_jobs('{h}', '1ms')}), '00000', 'and returns at its timeout');

my $idle = q{SELECT count(*), count(backend_xmin) FROM pg_stat_activity
	WHERE query LIKE 'CALL await%' AND wait_event_type = 'Extension'};
my @idlers = map { session($node)->start(q{CALL await_jobs('{g,h}')}) } 1 .. 3;
becomes($s, $idle, '3|0', 'idlers hold no snapshot');
my $bob = session($node);
sql($bob, 'SET ROLE bob');
$bob->start(q{CALL await_jobs('{h}')});
becomes($s, $idle, '4|0', 'one of them may not claim our jobs');

sql($s, q{SELECT enqueue('h')});
becomes($s, "SELECT count < 4 FROM ($idle) AS idle (count, snapshots)", 't', 'a job wakes an idler');
is(sqlstate($s, q{CALL await_jobs('{h}')}), '00000', 'a ready job ends the wait at once');
sql($s, q{SELECT enqueue('g'), enqueue('g')});
$_->finish for @idlers;
becomes($s, $idle, '1|0', 'but not one that could not claim it');
sql($s, 'SELECT pg_cancel_backend(' . $bob->pid . ')');
is($bob->finish->{sqlstate}, '57014', 'the wait can be canceled');

done_testing();
