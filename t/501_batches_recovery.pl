# schedule_batches() changes each row once, through crashes and a failover, while
# other sessions write to the table and retention takes the finished batches.
use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(create_collation new_standby);
use Test::More;

my $primary = new_node(
	'primary',
	preload => 1,
	conf => "wal_level = replica\nmax_wal_senders = 4\nwal_keep_size = 256MB\nasyncpool.history_retention = 1s");
my $rows = 3000;
my $batch_rows = 25;

create_collation($primary, 'natural_order', q{locale = 'en-u-kn'});

# Each table has the key (k) or (a, k), made from the number i.
my %tables = (
	sparse => [ 'k bigint PRIMARY KEY', 'i::bigint * i * 1000003' ],
	uuids => [ 'k uuid PRIMARY KEY', 'md5(i::text)::uuid' ],
	collated => [ 'k text COLLATE natural_order PRIMARY KEY', 'chr(65 + i % 2 * 32 + i % 26) || i' ],
	composite => [ 'a text, k integer, PRIMARY KEY (a, k)', 'i % 7, i' ],
	descending => [ 'k integer NOT NULL', 'i * 7919 % 100003' ],
	partitioned => [ 'k integer PRIMARY KEY', 'i * 7919 % 100003' ]);
my @names = sort keys %tables;

sub insert
{
	my ($table, $numbers) = @_;

	return "INSERT INTO $table SELECT i, 0, $tables{$table}[1] FROM $numbers i;";
}

for my $table (@names)
{
	sql($primary, "CREATE TABLE $table (i integer, n integer, $tables{$table}[0])"
		  . ($table eq 'partitioned' ? ' PARTITION BY HASH (k)' : ''));
}
sql($primary, join '',
	'CREATE UNIQUE INDEX ON descending (k DESC); CREATE SEQUENCE later START 3001;',
	map({ "CREATE TABLE part$_ PARTITION OF partitioned FOR VALUES WITH (MODULUS 2, REMAINDER $_);" } 0, 1),
	map({ insert($_, "generate_series(1, $rows)") } @names));

# The writer locks one row at a time, so it cannot deadlock with a batch.
sql($primary, q{CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
	DECLARE next integer;
	BEGIN
		SET synchronous_commit = off;
		LOOP
			next := nextval('later');} . join('', map {
			insert($_, 'generate_series(next, next)')
			  . "UPDATE $_ SET n = n WHERE i = next * 37 % $rows; COMMIT;"
			  . "DELETE FROM $_ WHERE i = next * 10 % $rows; COMMIT;"
		} @names) . q{
			PERFORM pg_sleep(0.005);
		END LOOP;
	END $$});

my $standby = new_standby($primary, 'standby');

sql($primary, "SELECT asyncpool.alter_pool('default', rate_limit => 400)");

my %ids;
my $submitter = session($primary);
sql($submitter, 'BEGIN');
for my $table (@names)
{
	my $between = $table eq 'composite' ? '(a, k) BETWEEN ($1, $2) AND ($3, $4)' : 'k BETWEEN $1 AND $2';
	my $key = $table eq 'descending' ? q{'{k}'} : 'NULL';

	$ids{$table} = sql($submitter, qq{
		SELECT asyncpool.schedule_batches('$table', 'UPDATE $table SET n = n + 1 WHERE $between',
			key => $key, batch_rows => $batch_rows, task => 'fill')});
}
my $all = '{' . join(',', values %ids) . '}';
my $done = "SELECT sum(progress_done) FROM asyncpool.jobs WHERE id = ANY ('$all')";

# A job that depends on them keeps those that finish early from retention.
sql($submitter, "SELECT asyncpool.schedule('SELECT', depends_on => '$all', run_at => now() + '1 day'); COMMIT");
$primary->wait_for_catchup($standby);

for my $round (1 .. 3)
{
	my $writer = session($primary)->start('CALL churn()');

	poll_sql($primary, "SELECT ($done) > $round * $rows");
	if ($round == 3)
	{
		becomes_cmp($standby, $done, '>', 0, 'a standby shows the progress');
		$standby->promote;
	}
	$primary->stop('immediate');
	$primary->start if $round < 3;
}

my $writer = session($standby)->start('CALL churn()');
sql($standby, "SELECT asyncpool.alter_pool('default', rate_limit => 0)");
becomes($standby, "SELECT status, count(*) FROM asyncpool.jobs WHERE id = ANY ('$all') GROUP BY 1",
	'ok|' . @names, 'all end well');
for my $table (@names)
{
	is( sql($standby, qq{
			SELECT count(*) FILTER (WHERE i <= $rows AND i % 10 <> 0 AND n = 1),
				count(*) FILTER (WHERE n > 1 OR (i <= $rows AND n = 0))
			FROM $table}),
		$rows * 0.9 . '|0', "$table: each row once");
}
$standby->stop('immediate');

done_testing();
