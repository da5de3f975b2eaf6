# Waits wake up, can be interrupted, and return only when the commits they
# waited for are durable.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

# The WAL writer must not be the one that makes a commit durable.
my ($node, $s) = job_node(
	'main',
	conf => qq{
wal_writer_delay = 10s
wal_writer_flush_after = 1GB
autovacuum = off
asyncpool.max_result_size = 100kB
});
my $waiter = session($node);
my $gate = gate($node);

my %waits = (
	wait => 'SELECT wait(%s)',
	wait_any => 'SELECT wait_any(%s)',
	watch => 'CALL watch(%s)',
	result => 'SELECT * FROM result(%s) AS t(v text)',
	result_json => 'SELECT result_json(%s)',
	drain => 'SELECT drain() WHERE %s > 0',
	stop => 'BEGIN; SELECT stop() WHERE %s > 0; ROLLBACK');

for my $name (sort keys %waits)
{
	my $id = schedule($s, $gate->command . q{;
		SELECT put('x'); SELECT pg_current_wal_insert_lsn()::text});
	my $wait = sprintf $waits{$name}, $id;

	$gate->await;
	$waiter->start($wait);
	await_blocked($s, $waiter->pid);
	sql($s, 'SELECT pg_cancel_backend(' . $waiter->pid . ')');
	is($waiter->finish->{sqlstate}, '57014', "$name can be interrupted");
	is(job($s, $id, 'status, waiters'), 'running|0', 'and the job goes on');

	$waiter->start("$wait; SELECT pg_current_wal_flush_lsn()");
	await_blocked($s, $waiter->pid);
	$gate->release;
	my ($flushed) = $waiter->output =~ /(.*)\z/;
	is( sql($s, "SELECT v::pg_lsn < '$flushed' FROM result($id) AS t(v text)"),
		't',
		"$name returns with the job's commit on disk");
	$gate->hold;
}

my $id = schedule($s, "SELECT put('x'); SELECT pg_current_wal_insert_lsn()::text");
await_status($s, $id, 'ok');
is( sql(
		$s, "SELECT v::pg_lsn < pg_current_wal_flush_lsn() FROM result($id) AS t(v text)"),
	't',
	'so does a wait for a job that had already ended');

# Several waiters, of which one is terminated and one runs out of time.
$id = spawn($s, $gate->command . '; SELECT 42 AS n');
my @waiters = map { session($node)->start("SELECT result_json($id)") } 1 .. 4;
await_waiters($s, $id, 4);
sql($s, 'SELECT pg_terminate_backend(' . (pop @waiters)->pid . ')');
await_waiters($s, $id, 3);
is( sqlstate(
		$waiter, "SET statement_timeout = '20ms'; SELECT wait($id); RESET statement_timeout"),
	'57014',
	'statement_timeout ends a wait');
$gate->release;
is($_->output, '[{"n": 42}]', 'every waiter gets the result') for @waiters;

is(sqlstate($s, q{SELECT result_json(spawn('SELECT repeat(''x'', 110000)'))}),
	'54000', 'unless it is beyond max_result_size');

# A wait for room, and remove()'s wait for a running job.
$gate->hold;
sql($s, "SELECT create_pool('full', queue_capacity => 1)");
$id = schedule($s, $gate->command, "pool => 'full'");
$gate->await;
for my $call ("schedule('SELECT 1', pool => 'full')", "remove($id)")
{
	$waiter->start("SELECT $call");
	await_blocked($s, $waiter->pid);
	sql($s, 'SELECT pg_cancel_backend(' . $waiter->pid . ')');
	is($waiter->finish->{sqlstate},
		'57014', ($call =~ s/\(.*//r) . ' can be interrupted');
}

# Waiters hear of every kind of end.
my %ends = (cancel => 'AP001', remove => 'AP001|42704');
for my $end (sort keys %ends)
{
	my $delayed = schedule($s, 'SELECT 1', "run_at => now() + '1 day'");

	$waiter->start("SELECT wait($delayed)");
	await_waiters($s, $delayed);
	sql($s, "SELECT $end($delayed)");
	like($waiter->finish->{sqlstate}, qr/^(?:$ends{$end})$/, "$end() ends a wait");
}

my $quick = schedule($s, 'SELECT 1', "run_at => now() + '50ms'");
is(sql($s, "SELECT wait_any(ARRAY[$id, $quick])"),
	$quick, 'wait_any() gives the one that ends first');

$waiter->start("SELECT wait(spawn('SELECT 1', depends_on => '{$id}'))");
await_blocked($s, $waiter->pid);
is(sql($s, "SELECT stop('full', wait => false), status($id)"),
	'|running', 'stop() need not wait');
$gate->release;
is($waiter->output, 't', 'and lets the running job finish');

# The progress bar.
$gate->hold;
schedule($s, 'SELECT 1', "task => 'bar'") for 1 .. 3;
schedule($s, $gate->command, "task => 'bar'");
poll_sql($s, "SELECT succeeded FROM tasks WHERE task = 'bar'", 3);
my ($began, $result, @bars);

# A watch that oversleeps its first second and its timeout has no bar to show.
poll_until(
	'a bar',
	sub {
		$began = time;
		$result = $waiter->attempt("CALL watch(task('bar'), timeout => '2.5s')");
		return @bars = $result->{stderr} =~ /NOTICE:  00000: (.*)/g;
	});
is($result->{sqlstate}, 'AP003', 'watch() raises an error on timeout');
like($bars[-1], qr{\b3 ?(?:/|of) ?4\b}, 'its bar shows the counts');
cmp_ok(scalar @bars, '<=', time - $began + 1, 'at most once a second');

$waiter->start("CALL watch(task('bar'))");
await_blocked($s, $waiter->pid);
becomes($s,
	'SELECT backend_xid, backend_xmin FROM pg_stat_activity WHERE pid = ' . $waiter->pid,
	'|', 'it holds no snapshot');
$gate->release;
is($waiter->finish->{sqlstate}, '00000', 'and returns when all are final');

done_testing();
