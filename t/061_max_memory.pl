# When asyncpool.max_memory is used up, the queue counts as full.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main', conf => "asyncpool.max_memory = '4MB'");
my $admin = session($node);
my $memory = 'SELECT memory_bytes FROM asyncpool.stat_server';
my $limit = 4 * 1024 * 1024;
my $slack = 64 * 1024;

create_ledger($admin);
sql(
	$admin, q{
	CREATE FUNCTION fill(task text) RETURNS integer LANGUAGE plpgsql AS $$
	BEGIN
		FOR n IN 0 .. 1000000 LOOP
			IF asyncpool.try_schedule('INSERT INTO ledger VALUES ($1)', task || ' ' || n,
					task => task) IS NULL THEN
				RETURN n;
			END IF;
		END LOOP;
	END $$});
sql($admin, 'SELECT asyncpool.wait(' . schedule_mark($admin, 'warm') . ')');
my $idle = sql($admin, $memory);

is( sqlstate(
		$admin,
		q{SELECT count(asyncpool.schedule('SELECT 1')) FROM generate_series(1, 1000000)}
	),
	'53400',
	'a transaction that needs more than there is fails');
cmp_ok(sql($admin, $memory), '<', $idle + $slack, 'and gives back what it took');

sql($admin, 'SELECT asyncpool.stop()');
my $accepted = sql($admin, q{SELECT fill('full')});
note "4 MB hold $accepted jobs";
cmp_ok($accepted, '>', 1000, 'try_schedule() returns NULL in the end');
cmp_ok(sql($admin, $memory), '<=', $limit + $slack, 'within the limit');
is(sql($admin, q{SELECT asyncpool.try_spawn('SELECT 1') IS NULL}),
	't', 'so does try_spawn()');

my $refusal =
  $admin->attempt(q{SELECT asyncpool.schedule('SELECT 1', max_wait => '10ms')});
is($refusal->{sqlstate}, '53400', 'schedule() gives up after max_wait');
like($refusal->{stderr}, qr/asyncpool\.max_memory/, 'and names the setting');

my $submitter =
  session($node)->start('SELECT asyncpool.schedule(' . mark('patient 1') . ')');
await_blocked($admin, $submitter->pid);
configure($node, 'asyncpool.max_memory', '8MB');
is(sqlstate($node, q{SELECT asyncpool.schedule('SELECT 1', max_wait => '0')}),
	'00000', 'a higher limit needs no restart');
sql($admin, 'SELECT asyncpool.start()');
is($submitter->finish->{sqlstate},
	'00000', 'a submitter without max_wait waits for room');
sql($admin, 'SELECT asyncpool.drain()');
is(tally($admin, 'full'), "$accepted|$accepted", 'every accepted job runs once');

sql($admin, 'SELECT asyncpool.stop()');
$accepted = sql($admin, q{SELECT fill('shrunk')});
configure($node, 'asyncpool.max_memory', '4MB');
$node->restart;
$admin = session($node);
sql($admin, 'SELECT asyncpool.start(); SELECT asyncpool.drain()');
is(tally($admin, 'shrunk'),
	"$accepted|$accepted", 'a restart with a lower limit loses no job');
becomes_cmp($admin, $memory, '<', $idle + $slack,
	'the memory is given back');

my @spawned = map {
	sql($admin,
		q{SELECT asyncpool.spawn('SELECT repeat(''x'', 100000)') AS id \gset
		  SELECT :id FROM asyncpool.wait(:id)})
} 1 .. 60;
cmp_ok(
	sql($admin, $memory), '<',
	$idle + $limit / 4 + $slack,
	'finished spawned jobs keep a quarter at most');
is(sqlstate($admin, "SELECT asyncpool.status($spawned[0])"),
	'42704', 'the oldest is forgotten');
is( sql($admin, "SELECT length(x) FROM asyncpool.result($spawned[-1]) AS t(x text)"),
	100000,
	'the newest is kept');
is(crashes($node), 0, 'the server never crashed');

done_testing();
