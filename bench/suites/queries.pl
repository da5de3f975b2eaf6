# Everyday queries on the view jobs, among a million scheduled jobs of which half
# have finished, and a hundred thousand finished spawned ones.  Each is timed
# with its values written in, and as a generic plan.
use strict;
use warnings;

use Bench::Measure qw(call_time interleave scaled);
use Bench::Pool qw(drain jobs_sql pool_database);
use Bench::Report qw(figure heading number);
use Bench::Server qw(check_equal value);

my $FEW = 20;
my $jobs = scaled(1_000_000);
my $db = pool_database();

# The jobs that are looked for lie between the finished and the pending ones.
$db->do("SELECT asyncpool.create_pool('stopped'), asyncpool.stop('stopped')");
$db->do(jobs_sql($jobs / 2, "'SELECT 1', name => 'common'"));
$db->do("SELECT count(asyncpool.spawn('SELECT 1')) FROM generate_series(1, $jobs / 10)");
$db->do(jobs_sql($FEW, "'SELECT 1 / 0', name => 'rare', task => 'few', serial_key => 'serial_key'"));
$db->do(jobs_sql(1, "'SELECT 1', $_ => '$_'")) for qw(dedupe_key idempotency_key);
$db->do("SELECT asyncpool.spawn('SELECT 1', name => 'spawned')");

my $children = jobs_sql($FEW, "'SELECT 1'");
my $parent = value($db, "SELECT asyncpool.schedule(\$\$$children\$\$, wait_for_children => true)");
drain($db);

my $delayed = value($db, "SELECT asyncpool.schedule('SELECT 1', run_at => now() + '1 day')");
$db->do(jobs_sql($FEW, "'SELECT 1', depends_on => ARRAY[$delayed]"));
$db->do(jobs_sql($jobs / 2, "'SELECT 1', pool => 'stopped'"));
$db->do("CREATE TABLE mine AS SELECT id FROM asyncpool.jobs ORDER BY id LIMIT 1000; ANALYZE mine");

# A query's ending, the value of its "?", and how many rows it gives
my @queries = (
	[ 'ORDER BY id DESC LIMIT ?', 20, 20 ],
	[ 'ORDER BY submitted_at DESC LIMIT ?', 20, 20 ],
	[ 'WHERE status = ?', "'failed'::text", $FEW ],
	[ 'WHERE status = ?', "'blocked'::text", $FEW ],
	[ 'WHERE status = ?', "'delayed'::text", 1 ],
	[ 'WHERE status = ?', "'running'::text", 0 ],
	[ 'WHERE status = ? ORDER BY id LIMIT 20', "'ready'::text", 20 ],
	[ 'WHERE status = ? LIMIT 5000', "'ready'::text", 5000 ],
	[ 'WHERE name = ?', "'rare'::text", $FEW ],
	[ 'WHERE name = ?', "'spawned'::text", 1 ],
	[ 'WHERE name = ? ORDER BY submitted_at DESC LIMIT 5000', "'common'::text", 5000 ],
	[ "WHERE name = ? AND status = 'failed'", "'common'::text", 0 ],
	[ 'WHERE dedupe_key = ?', "'dedupe_key'::text", 1 ],
	[ 'WHERE serial_key = ?', "'serial_key'::text", $FEW ],
	[ 'WHERE idempotency_key = ?', "'idempotency_key'::text", 1 ],
	[ 'WHERE parent = ?', $parent, $FEW ],
	[ 'JOIN mine USING (id) WHERE mine.id > ?', 0, 1000 ],
	[ 'WHERE id = ANY (asyncpool.task(?))', "'few'::text", $FEW ]);

heading('Queries on ' . number($jobs) . ' jobs, half of them finished');
$db->do('SET plan_cache_mode = force_generic_plan');
for my $query (@queries)
{
	my ($ending, $value, $rows) = @$query;
	my $literal = $ending =~ s/\?/$value/r;
	my $generic = $ending =~ s/\?/value/r;
	my $type = $value =~ /::text/ ? 'text' : 'bigint';
	my %statements = (
		literal => "EXECUTE \$q\$SELECT count(j) FROM (SELECT * FROM asyncpool.jobs $literal) j\$q\$",
		generic =>
		  "DECLARE value $type := $value; BEGIN PERFORM * FROM asyncpool.jobs $generic; END");

	check_equal($literal, value($db, "SELECT count(*) FROM (SELECT FROM asyncpool.jobs $literal) j"),
		$rows);
	for my $form (qw(literal generic))
	{
		my $trial = sub { +{ time => call_time($db, $statements{$form}, 0.02) / 1000 } };

		figure('`' . $literal =~ s/::text//r . "`, $form", interleave(it => $trial)->{it}{time},
			'ms', under => 10 + $rows / 100);
	}
}
