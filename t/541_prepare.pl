# PREPARE TRANSACTION after submitting jobs.  The same transactions are left
# prepared through nothing, a crash and a failover, and then ended by a session
# that has not loaded the library.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my %options = (
	conf => 'max_prepared_transactions = 10',
	init => { allows_streaming => 1 });
my ($node, $s) = job_node('main', %options);

sql($s, q{SELECT create_pool('paused'), create_pool('tight', queue_capacity => 1)});

sub puts { return literal("SELECT put('$_[0]')"); }

# Leaves a transaction prepared under the name $tag, which has used every kind of
# key.  Returns the ids of the committed jobs that it matched and replaced.
sub prepare
{
	my ($tag) = @_;
	my $pinned = schedule($s, "SELECT put('$tag pinned')",
		"pool => 'paused', dedupe_key => '$tag pin'");
	my $replaced = schedule($s, "SELECT put('$tag old')",
		"pool => 'paused', dedupe_key => '$tag swap', run_at => now() + '1 day'");
	my $first = schedule($s, "SELECT put('$tag first')", "pool => 'paused'");

	sql(
		$s, qq{
		BEGIN;
		SELECT schedule(@{[ puts("$tag after") ]}, depends_on => ARRAY[$first],
			task => '$tag', serial_key => '$tag', idempotency_key => '$tag');
		SELECT schedule_graph(jsonb_build_array(
			jsonb_build_object('name', 'b', 'command', @{[ puts("$tag b") ]}, 'depends_on', ARRAY['a']),
			jsonb_build_object('name', 'a', 'command', @{[ puts("$tag a") ]})), task => '$tag');
		SAVEPOINT undone;
		SELECT schedule(@{[ puts("$tag undone") ]});
		ROLLBACK TO undone;
		SELECT schedule('SELECT 1', dedupe_key => '$tag pin');
		SELECT schedule(@{[ puts("$tag new") ]}, dedupe_key => '$tag swap', on_duplicate => 'replace');
		SELECT schedule(@{[ puts("$tag draft") ]}, dedupe_key => '$tag own');
		SELECT schedule(@{[ puts("$tag final") ]}, dedupe_key => '$tag own', on_duplicate => 'replace');
		SELECT schedule(@{[ literal("SELECT schedule(" . puts("$tag child") . ")") ]},
			wait_for_children => true, total_timeout => '1h', task => '$tag');
		PREPARE TRANSACTION '$tag'});

	my $behind = schedule($s, "SELECT put('$tag behind')", "serial_key => '$tag'");
	return "$pinned, $replaced, $behind";
}

sub traces_of
{
	my ($tag) = @_;

	return qq{SELECT string_agg(split_part(v, ' ', 2), ' ' ORDER BY v COLLATE "C")
		FROM sink WHERE v LIKE '$tag %'};
}

sub try_through
{
	my ($event, $happen) = @_;
	my ($yes, $no) = ("${event}_yes", "${event}_no");

	sql($s, q{SELECT stop('paused')});
	my %ids = map { $_ => prepare($_) } $yes, $no;
	$happen->();
	$s = session($node);
	sql($s, q{SELECT start('paused')});

	for my $tag ($yes, $no)
	{
		becomes($s, traces_of($tag), 'first', "$tag: nothing of it has run");
		becomes(
			$s, qq{SELECT string_agg(wait_reason, ' ' ORDER BY id) FROM jobs
			WHERE id IN ($ids{$tag})},
			'held held serial_key', "$tag: the jobs that it affects say why they wait");
	}
	is(sql($s, 'SELECT sum(queue_depth) FROM stat_pools WHERE pool <> \'paused\''),
		12, "$event: its jobs take up room");
	is( sqlstate(
			$node, qq{SET lock_timeout = '10ms';
			SELECT schedule('SELECT 1', idempotency_key => '$yes')}),
		'55P03', "$event: its idempotency key is taken");

	# Until the jobs have run, nothing calls asyncpool.
	sql($node, "COMMIT PREPARED '$yes'");
	sql($node, "ROLLBACK PREPARED '$no'");
	becomes($node, traces_of($yes), 'a after b behind child final first new pinned',
		"$event: after COMMIT PREPARED each job runs once");
	becomes($node, traces_of($no), 'behind first pinned',
		"$event: after ROLLBACK PREPARED only the others do");
	is( sql($s, qq{SELECT string_agg(split_part(v, ' ', 2), ' ' ORDER BY seq) FROM sink
			WHERE v IN ('$yes first', '$yes after', '$yes behind')}),
		'first after behind', "$event: dependencies and turns are kept");
	becomes($s, "SELECT DISTINCT task, status FROM tasks WHERE task IN ('$yes', '$no')",
		"$yes|ok", "$event: only the committed run exists");
	is( sql($s, "SELECT command, wait_reason FROM jobs WHERE dedupe_key = '$no swap'"),
		"SELECT put('$no old')|run_at", "$event: a replacement is rolled back");
	sql($s, "SELECT remove(id) FROM jobs WHERE dedupe_key = '$no swap'");
	becomes($s, 'SELECT sum(queue_depth) FROM stat_pools', 0, "$event: no room stays taken");
	return;
}

try_through('live', sub { });

# What follows the end of the transaction at once must see its effects.
sql($s, 'BEGIN');
my $id = schedule($s, 'SELECT 1', "pool => 'tight'");
sql($s, "PREPARE TRANSACTION 'p'");
is(sqlstate($s, "SELECT status($id)"), '42704',
	'a prepared job is no longer its session\'s own');
is(sqlstate($s, q{SELECT schedule('SELECT 1', pool => 'tight', max_wait => '200ms')}),
	'53400', 'it fills its queue');
sql($s, "COMMIT PREPARED 'p'");
is(outcome($s, $id), 'ok', 'it can be waited for right after the commit');

is( sqlstate(
		$s, q{BEGIN; SELECT schedule('SELECT 1'); CREATE TEMP TABLE t ();
		PREPARE TRANSACTION 'p'}),
	'0A000', 'the server may yet refuse to prepare');
is(sql($s, 'SELECT sum(queue_depth) FROM stat_pools'), 0, 'and then the job is gone');

my $failed = schedule($s, 'SELECT 1 / 0');
outcome($s, $failed);
$id = schedule($s, 'SELECT 1', "run_at => now() + '1 day'");
for my $call ("retry($failed)", "alter_job($failed, priority => 1)",
	"alter_job($id, pool => 'tight')", "cron('c', '1 hour', 'SELECT 1')", "create_pool('p')")
{
	is(sqlstate($s, "BEGIN; SELECT $call; PREPARE TRANSACTION 'p'"),
		'0A000', "no PREPARE after $call");
}
sql($s, "SELECT remove($id)");

try_through('crash', sub { $node->stop('immediate'); $node->start; });

# With many pins, a restart leaves every job with a dedupe key pinned.
sql(
	$s, q{
	SELECT stop('paused');
	CREATE VIEW submit AS SELECT schedule($$SELECT put('many')$$, pool => 'paused',
		dedupe_key => i::text) FROM generate_series(1, 100) i});
sql($s, 'TABLE submit');
sql($s, "BEGIN; TABLE submit; PREPARE TRANSACTION 'p'");
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'asyncpool'");
$node->restart;
$s = session($node);
sql($s, q{SELECT start('paused')});
becomes($s, "SELECT count(*) FROM jobs WHERE wait_reason = 'held'", 100,
	'many pins survive a restart');
sql($s, "COMMIT PREPARED 'p'");
becomes($s, "SELECT count(*) FROM sink WHERE v = 'many'", 100, 'and end with the commit');

my $standby = new_standby($node, 'standby');
try_through(
	'failover',
	sub {
		$node->wait_for_catchup($standby);
		$node->stop('immediate');
		$node = $standby;
		$node->promote;
	});

done_testing();
