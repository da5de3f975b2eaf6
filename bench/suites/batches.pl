# schedule_batches() against a keyset loop, and how its start and its memory
# depend on the size of the table.
use strict;
use warnings;

use Bench::Measure qw(interleave scaled seconds_for);
use Bench::Pool qw(pool_database sampled_drain);
use Bench::Report qw(figure heading number ratio);
use Bench::Server qw(check_equal value);

my $rows = scaled(3_000_000);

sub filled_database
{
	my ($size) = @_;
	my $db = pool_database();

	$db->do("CREATE TABLE t AS SELECT i::bigint AS id, 0 AS n FROM generate_series(1, $size) i");
	$db->do($_) for 'ALTER TABLE t ADD PRIMARY KEY (id)', 'VACUUM ANALYZE t', 'CHECKPOINT';
	return $db;
}

sub check_rows
{
	my ($db, $size) = @_;

	check_equal('rows updated once', value($db, 'SELECT count(*) FROM t WHERE n = 1'), $size);
	return;
}

sub by_loop
{
	my $db = filled_database($rows);
	my $seconds = seconds_for(
		sub {
			$db->do(<<~'SQL');
				DO $$
				DECLARE
					done bigint := 0;
					last bigint;
				BEGIN
					LOOP
						SELECT max(id) INTO last FROM (SELECT id FROM t WHERE id > done ORDER BY id LIMIT 5000) s;
						EXIT WHEN last IS NULL;
						UPDATE t SET n = n + 1 WHERE id > done AND id <= last;
						COMMIT;
						done := last;
					END LOOP;
				END $$
				SQL
		});

	check_rows($db, $rows);
	return { rate => $rows / $seconds };
}

sub by_batches
{
	my ($size) = @_;
	my $db = filled_database($size);
	my $id;
	my ($seconds, $kilobytes) = sampled_drain($db,
		sub {
			$id = value($db,
				q{SELECT asyncpool.schedule_batches('t', $job$UPDATE t SET n = n + 1 WHERE id BETWEEN $1 AND $2$job$)});
		});

	check_rows($db, $size);
	return {
		rate => $size / $seconds,
		memory => $kilobytes,
		start => value($db, qq{
			SELECT 1000 * extract(epoch FROM min(b.started_at - j.submitted_at))
			FROM asyncpool.jobs j, asyncpool.jobs b
			WHERE j.id = $id AND b.parent = $id AND b.command_tag = 'UPDATE'})
	};
}

my $tenth = int($rows / 10);
my $results = interleave(
	loop => \&by_loop,
	$rows => sub { by_batches($rows) },
	$tenth => sub { by_batches($tenth) });

heading('Batches');
figure('schedule_batches(), ' . number($rows) . ' rows', $results->{$rows}{rate}, 'rows/s');
figure('A keyset loop that commits every 5,000 rows', $results->{loop}{rate}, 'rows/s');
ratio('… times the rate of the loop', $results->{$rows}{rate}, $results->{loop}{rate}, '×', 'at least' => 1.8);
for my $size ($tenth, $rows)
{
	figure('Until the first batch starts, ' . number($size) . ' rows', $results->{$size}{start}, 'ms', 'under' => 100);
	figure('Most shared memory in use, ' . number($size) . ' rows', $results->{$size}{memory}, 'kB', 'under' => 64);
}
