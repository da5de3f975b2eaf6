# A job that takes the server down fails at its third strike, and the jobs that
# ran beside it do not.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main', preload => 1);
my $crash = q{COPY (SELECT) TO PROGRAM 'kill -KILL $PPID'};

create_ledger($node);
sql($node,
	q{SELECT asyncpool.alter_pool('default', min_workers => 4, max_workers => 4)}
);

# Like sql(), on a server that may crash at any moment.
sub insist
{
	my ($query) = @_;

	return poll_until("an answer to $query",
		sub { eval { sql($node, $query) } // '' });
}

# A crash opens both gates.  The neighbors then outlast the culprit, and would
# share all its strikes if they went on running beside it.
my ($fuse, $gate) = (gate($node), gate($node));
my $culprit = sql(
	$node, qq{
	SELECT asyncpool.schedule(@{[ mark('culprit', $fuse->command, $crash) ]},
		max_attempts => 100)});
sql(
	$node, qq{
	SELECT asyncpool.schedule(
		@{[ mark('neighbor', $gate->command, 'SELECT pg_sleep(0.3)') ]}, task => 'neighbors')
	FROM generate_series(1, 3)});
my $child = schedule_mark($node, 'child', "depends_on => ARRAY[$culprit]");
$fuse->await;
$gate->await(3);
undef $fuse;

insist("SELECT asyncpool.wait($culprit, raise_error => false)");
is(crashes($node), 3, 'the job takes the server down three times');
is(sqlstate($node, "SELECT asyncpool.wait($culprit)"),
	'AP002', 'and then fails, whatever attempts it has left');
is(sqlstate($node, "SELECT asyncpool.wait($child)"),
	'AP001', 'its dependent is canceled');
is(sqlstate($node, q{SELECT asyncpool.wait(asyncpool.task('neighbors'))}),
	'00000', 'its neighbors succeed');
is(marks($node), 'neighbor neighbor neighbor', 'once each');

$node->restart;
is(sql($node, "SELECT asyncpool.drain(), asyncpool.status($culprit)"),
	't|failed', 'the verdict lasts through a restart');

my $position = log_position($node);
session($node)->attempt('SELECT asyncpool.spawn(' . literal($crash) . ')');
await_recovery($node, $position);
sql($node, 'SELECT asyncpool.drain()');
is(crashes($node, $position), 1, 'a spawned job gets no second chance');

# An innocent job that is running at each of four immediate stops.
sql(
	$node, q{
	TRUNCATE ledger;
	CREATE TABLE signal AS SELECT false AS go;
	CREATE PROCEDURE await_signal() LANGUAGE plpgsql AS $$
	BEGIN
		WHILE NOT (SELECT go FROM signal) LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
	END $$});
my $innocent = sql($node,
	'SELECT asyncpool.schedule(' . mark('innocent', 'CALL await_signal()') . ')');
for (1 .. 4)
{
	await_status($node, $innocent, 'running');
	$node->stop('immediate');
	$node->start;
}
sql($node, 'UPDATE signal SET go = true');
is(sqlstate($node, "SELECT asyncpool.wait($innocent)"),
	'00000', 'an immediate stop is no strike');
is(marks($node), 'innocent', 'and repeats no effect');

done_testing();
