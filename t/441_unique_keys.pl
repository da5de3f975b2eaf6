# idempotency_key, on jobs and on graphs; it and 'replace' under many clients;
# and the keys that version 1.1 adds to a graph's jobs.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use Test::More;

my ($node, $s) = job_node('main', conf => 'max_locks_per_transaction = 10');
my $once = q{SELECT schedule('SELECT 1 / 0', idempotency_key => 'once')};

sql(
	$s, q{
	SELECT create_pool('paused'), stop('paused');
	CREATE ROLE alice LOGIN; GRANT USAGE ON SCHEMA asyncpool TO alice});

my $id = sql($s, $once);
await_status($s, $id, 'failed');
is(sql($s, $once), $id, 'a finished job keeps its key');
isnt(sql($node, $once, user => 'alice'), $id, "keys are each role's own");
is( sql(
		$s, q{
		SELECT count(DISTINCT schedule('SELECT 1', pool => 'paused', dedupe_key => 'd',
			idempotency_key => k))
		FROM unnest('{x,y,x,y}'::text[]) k}),
	2,
	'a dedupe key does not cost a job its idempotency key');

is( sql(
		$s, q{
		BEGIN;
		SELECT count(DISTINCT schedule('SELECT 1', pool => 'paused', idempotency_key => (i / 2)::text))
		FROM generate_series(0, 9999) i;
		SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory';
		ROLLBACK}),
	"5000\n0",
	'a transaction keeps no lock for its keys');

sub graph
{
	my ($jobs, $more) = @_;

	return "SELECT * FROM schedule_graph('$jobs', pool => 'paused'" . ($more // '') . ')';
}

my $key = q{, idempotency_key => 'graph'};
my $other = graph('[{"name": "other", "command": "SELECT 2"}]', $key);
my $rows = sql(
	$s,
	graph(
		'[{"name": "b", "command": "SELECT 1", "depends_on": ["a"]},
		  {"name": "own", "command": "SELECT 1", "idempotency_key": "once"},
		  {"name": "a", "command": "SELECT 1"}, {"command": "SELECT 1"}]', $key));
like($rows, qr/^b\|\d+\nown\|$id\na\|\d+\n\|\d+$/, "a graph's job may have a key of its own");

$node->restart;
$s = session($node);
is(sql($s, $once), $id, 'a key outlasts a restart');
is(sql($s, $other), $rows, "a repeat returns the first call's rows, in order");
my ($id_b, undef, $id_a, $id_last) = $rows =~ /(\d+)/g;
sql($s, "SELECT remove($id_last)");
is(sql($s, $other), "a|$id_a\nb|$id_b", 'the key lasts while any of its jobs is kept');
sql($s, "SELECT remove(ARRAY[$id_a, $id_b])");
like(sql($s, $other), qr/^other\|\d+$/, 'and no longer');
is( sqlstate(
		$s,
		graph('[{"command": "SELECT 1", "idempotency_key": "own"}]', q{, idempotency_key => 'g'})),
	'22023',
	"a graph's key needs a job to keep it");

# Clients race for the same keys, in the same order.
my @clients = map { session($node) } 1 .. 4;
for my $keys (q{idempotency_key => 'i' || i},
	q{dedupe_key => 'r' || i, on_duplicate => 'replace'})
{
	$_->start(
		qq{
		DO \$\$ BEGIN FOR i IN 1 .. 200 LOOP
			PERFORM schedule('SELECT 1', pool => 'paused', name => 'race', $keys);
			COMMIT;
		END LOOP; END \$\$}) for @clients;
	is(join(' ', map { $_->finish->{sqlstate} } @clients),
		'00000 00000 00000 00000', "no client fails: $keys");
	is(sql($s, q{SELECT remove(array_agg(id)) FROM jobs WHERE name = 'race'}),
		200, 'and each key has one job');

	# Both have looked for the key before either has room.
	sql($s, q{SELECT create_pool('tiny', queue_capacity => 1), stop('tiny')});
	my $filler = sql($s, q{SELECT schedule('SELECT 1', pool => 'tiny')});
	for my $client (@clients[ 0, 1 ])
	{
		my $pid = sql($client, 'SELECT pg_backend_pid()');

		$client->start("SELECT schedule('SELECT 1', pool => 'tiny', $keys) FROM abs(0) i");
		await_blocked($s, $pid);
	}
	sql($s, q{SELECT alter_pool('tiny', queue_capacity => 10)});
	my @ids = map { $_->finish->{stdout} } @clients[ 0, 1 ];
	is($ids[0], $ids[1], 'also after a wait for room');
	sql($s, "SELECT remove(ARRAY[$filler, $ids[0]])");
	sql($s, q{SELECT drop_pool('tiny')});
}

# The new keys of a graph's jobs
my %keys = (
	wait_for_children => 'true',
	total_timeout => '"2 hours"',
	on_duplicate => '"replace", "dedupe_key": "new"',
	retry_on => '["40001", "55"]',
	meta => '{"tenant": 7}');
($id) = sql($s,
	graph('[{"command": "SELECT 1", ' . join(', ', map { qq{"$_": $keys{$_}} } keys %keys) . '}]'))
  =~ /(\d+)/;
is( sql($s, "SELECT wait_for_children, total_timeout, retry_on, meta FROM jobs WHERE id = $id"),
	't|02:00:00|{40001,55}|{"tenant": 7}',
	'a graph takes the new parameters');
is(sqlstate($s, graph(qq([{"command": "SELECT 1", $_}]))), '22023', "refused: $_")
  for '"retry_on": "40001"', '"retry_on": [40001]', '"retry_on": {}', '"total_timeout": 30',
  '"wait_for_children": "perhaps"', '"idempotency_key": true';

sql($s, 'CREATE DATABASE old');
my $old = session($node, dbname => 'old');
sql($old, q{CREATE EXTENSION asyncpool VERSION '1.0'});
$keys{idempotency_key} = '"k"';
is( sqlstate(
		$old, qq{SELECT asyncpool.schedule_graph('[{"command": "SELECT 1", "$_": $keys{$_}}]')}),
	'55000',
	"version 1.0 refuses $_") for sort keys %keys;

done_testing();
