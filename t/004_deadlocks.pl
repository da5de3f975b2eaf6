# Every cycle of waits ends in an error for the waiter, and no wait that is
# merely long does.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main',
	conf => "asyncpool.max_workers = 3\nasyncpool.max_memory = 16MB");
my $other = session($node);
my $gate = gate($node);

sql(
	$s, q{
	CREATE TABLE contested AS SELECT 1 AS n;
	SELECT create_pool('one', max_workers => 1)});
my $update = 'UPDATE contested SET n = n + 1';

# The waiter holds a row that the job wants.
for my $call (qw{wait(ID) wait_any(ID) result_json(ID) drain() stop() remove(ID)})
{
	sql($s, "BEGIN; $update");
	my $id = spawn($s, $update);
	await_status($s, $id, 'running');
	is(sqlstate($s, 'SELECT ' . $call =~ s/ID/$id/r),
		'40P01', "$call for a job that needs the waiter's lock");
	sql($s, 'ROLLBACK');
	is(outcome($s, $id), 'ok', 'the job goes on');
}

# The same at a distance.  Each gives the job to wait for.
my %detours = (
	'a dependent of that job' => sub {
		spawn($s, 'SELECT 1', 'depends_on => ARRAY[' . spawn($s, $update) . ']');
	},
	'a job queued behind it' => sub {
		spawn($s, $update, "pool => 'one'");
		spawn($s, 'SELECT 1', "pool => 'one'");
	},
	'the next job of its serial_key' => sub {
		schedule($other, $update, "serial_key => 'k'");
		schedule($other, 'SELECT 1', "serial_key => 'k'");
	},
	'a job that needs a table that it has locked' => sub {
		spawn($s, 'BEGIN; LOCK TABLE contested; COMMIT');
	});
for my $name (sort keys %detours)
{
	sql($s, "BEGIN; $update");
	my $id = $detours{$name}->();
	is(sqlstate($s, "SELECT wait($id)"), '40P01', "waiting for $name");
	sql($s, 'ROLLBACK');
	is(outcome($s, $id), 'ok', 'the job goes on');
}

sql($s, "BEGIN; $update");
sql($other, 'BEGIN; LOCK TABLE sink');
$other->start("$update; ROLLBACK");
await_blocked($node, $other->pid);
my $id = spawn($s, "SELECT put('x')");
is(sqlstate($s, "SELECT wait($id)"),
	'40P01', 'a cycle through another session');
sql($s, 'ROLLBACK');
is($other->finish->{sqlstate} . ' ' . outcome($s, $id),
	'00000 ok', 'both others go on');

sql($s, "BEGIN; $update");
$id = spawn($s, $update, 'scoped => true');
await_status($s, $id, 'running');
is(sqlstate($s, 'COMMIT'),
	'40P01', 'a commit that waits for a scoped job that needs its lock');

# The waiter's snapshot holds up a concurrent build.
sql($s, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$id = spawn($s, 'CREATE INDEX CONCURRENTLY ON contested (n)');
is(sqlstate($s, "SELECT wait($id)"),
	'40P01', 'waiting for a job that needs the waiter\'s snapshot');
sql($s, 'ROLLBACK');
is(sqlstate($s, "CALL watch($id)"), '00000', 'the job goes on');

# Two jobs that wait for each other.
my $mutual = $gate->command . q{;
	SELECT wait(array_remove(task('mutual'), current_job()), raise_error => false)};
my @pair = map { spawn($s, $mutual, "task => 'mutual'") } 1, 2;
$gate->await(2);
$gate->release;
is( join(', ', sort map { outcome($s, $_) } @pair),
	'failed 40P01, ok',
	'of two jobs that wait for each other, one fails');

# Long waits that are no cycle.
$gate->hold;
$id = spawn($s, $gate->command);
sql($s, "BEGIN; $update");
my $blocked = spawn($s, $update);
is(sql($s, "SELECT wait($id, '500ms')"),
	'f', 'a job that needs someone else\'s lock is no deadlock');
$s->start("SELECT wait_any(ARRAY[$id, $blocked])");
await_waiters($other, $id);
is(sql($other, "SELECT wait($id, '300ms')"), 'f', 'for either waiter');
$gate->release;
is($s->output, $id, 'nor is wait_any() while one job can still end');
sql($s, 'COMMIT');
outcome($s, $blocked);

# Every worker slot is held by a waiting job.
sql(
	$s, q{
	CREATE FUNCTION descend(depth integer) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		IF depth = 0 THEN
			RETURN 'bottom';
		END IF;
		RETURN v FROM result(spawn('SELECT descend($1)', depth - 1, pool => 'one')) AS t(v text);
	EXCEPTION WHEN configuration_limit_exceeded THEN
		RETURN 'refused at ' || depth;
	END
	$$});
is(sql($s, 'SELECT descend(3)'),
	'bottom', 'waiting workers do not count toward a pool\'s limit');
is(sql($s, 'SELECT descend(4)'),
	'refused at 1', 'with no slot left, the youngest waiter gets 53400');

is(sqlstate($s, "SELECT spawn('SELECT \$1', repeat('x', 20000000))"),
	'53400', 'a job larger than max_memory does not wait for room');

# Two transactions fill a queue, and each wants more.
sql($s, "SELECT create_pool('two', queue_capacity => 2)");
my $submit = "SELECT schedule('SELECT 1', pool => 'two')";
sql($_, "BEGIN; $submit") for $s, $other;
$s->start("$submit; COMMIT");
await_blocked($node, $s->pid);
$other->start("$submit; COMMIT");
is( join(' ', sort map { $_->finish->{sqlstate} } $s, $other),
	'00000 53400',
	'when all who could make room wait for it, one gets 53400');

# The queue's own jobs do not wait for each other.
$gate->hold;
@pair = map { spawn($s, $gate->command . "; $submit", "pool => 'two'") } 1, 2;
$gate->await(2);
$gate->release;
is( join(', ', sort map { outcome($s, $_) } @pair),
	'ok, ok',
	'jobs that fill the queue may each add to it');

# A scan keeps its page pinned, and freezing needs the page to itself.  While an
# older job runs, there is nothing to freeze.
sql($s, "SELECT drain('two')");
sql($s, 'CREATE TABLE scanned AS SELECT generate_series(1, 3) AS n');
sql($s, 'DELETE FROM scanned WHERE n = 3');
is( sqlstate(
		$s, q{
		DO $$ DECLARE r record; c CURSOR FOR TABLE scanned; BEGIN
			OPEN c;
			FETCH c INTO r;
			PERFORM wait(spawn('VACUUM FREEZE scanned', name => 'freeze'));
		END $$}),
	'40P01',
	'a job that needs a page that the waiter is reading');
is(outcome($s, sql($s, q{SELECT id FROM jobs WHERE name = 'freeze'})),
	'ok', 'the job goes on');

sql($s, 'INSERT INTO scanned VALUES (3); DELETE FROM scanned WHERE n = 3');
sql($other, 'BEGIN; DECLARE c CURSOR FOR TABLE scanned; FETCH c');
my $freeze = spawn($s, 'VACUUM FREEZE scanned');
poll_sql($s,
	q{SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'BufferPin'}, 1);
is(sql($s, "SELECT wait($freeze, '300ms')"),
	'f', 'the page of another session is no deadlock');
sql($other, 'COMMIT');
is(outcome($s, $freeze), 'ok', 'and the job ends when that lets go');

# The jobs that fill the queue need the submitter's lock.
sql($s, "BEGIN; $update");
@pair = map { spawn($s, $update, "pool => 'two'") } 1, 2;
like(sqlstate($s, $submit), qr/^(?:53400|40P01)$/,
	'or when they need the submitter\'s lock');
sql($s, 'ROLLBACK');
is(outcome($s, $_), 'ok', 'the job goes on') for @pair;

done_testing();
