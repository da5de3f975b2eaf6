# claim() and complete() from pgbench, beside a table queue with leases.
use strict;
use warnings;

use Bench::Handlers qw(enqueue_sql report_conditions under_conditions);
use Bench::Measure qw(interleave scaled);
use Bench::Pgbench qw(pgbench script_option);
use Bench::Report qw(figure heading ratio);
use Bench::Server qw(check_equal fresh_database load_sql value);

my $CLIENTS = 4;

# Jobs at a time, synchronous_commit, and turns for each client.
my @cases = ([ 1, 'on', 1000 ], [ 1, 'off', 2500 ], [ 100, 'on', 500 ], [ 100, 'off', 500 ]);

my %queues = (
	ours => {
		fill => \&enqueue_sql,
		left => 'SELECT queue_depth FROM asyncpool.stat_pools',
		script => <<~'SQL' },
			SELECT array_agg(token) AS tokens FROM asyncpool.claim('{insert}', %d) \gset
			SELECT asyncpool.complete(:tokens::bigint[])
			SQL
	table => {
		fill => sub {
			"INSERT INTO leased (payload) SELECT jsonb_build_object('n', i)
			 FROM generate_series(1, $_[0]) i; ANALYZE leased";
		},
		left => 'SELECT count(*) FROM leased',
		script => <<~'SQL' });
			WITH taken AS (
				UPDATE leased SET lease_until = now() + '30s', attempt = attempt + 1
				WHERE id = ANY (ARRAY(SELECT id FROM leased WHERE lease_until < now()
					ORDER BY id FOR UPDATE SKIP LOCKED LIMIT %d))
				RETURNING id, payload)
			SELECT array_agg(id) AS ids FROM taken \gset
			DELETE FROM leased WHERE id = ANY (:ids::bigint[])
			SQL

sub run_case
{
	my ($script, $size, $commit, $turns) = @_;
	my $rate = pgbench($commit, "--client=$CLIENTS", '--transactions=' . scaled($turns),
		script_option(sprintf $script, $size));

	return ("$size $commit" => $rate * $size);
}

# What two round trips and a row for each job cost, with no queue.
sub bare
{
	my @case = @_;

	fresh_database()->do('CREATE TABLE done (id bigserial PRIMARY KEY)');
	return run_case("SELECT 1;\nINSERT INTO done SELECT FROM generate_series(1, %d)", @case);
}

sub consume
{
	my ($db, $queue, $size, $commit, $turns) = @_;
	my $before = value($db, $queue->{left});

	$db->do($queue->{fill}->($CLIENTS * scaled($turns) * $size));
	my @rate = run_case($queue->{script}, $size, $commit, $turns);
	check_equal('jobs left', value($db, $queue->{left}), $before);
	return @rate;
}

sub table_database
{
	my $db = fresh_database();

	load_sql($db, 'leases');
	$db->do('ALTER DATABASE bench SET enable_seqscan = off');
	return $db;
}

my ($ours, $table, $bare) = interleave(
	ours => sub {
		under_conditions(sub { +{ map { consume($_[0], $queues{ours}, @$_) } @cases } });
	},
	table => sub { +{ map { consume(table_database(), $queues{table}, @$_) } @cases } },
	bare => sub { +{ map { bare(@$_) } @cases } })->@{qw(ours table bare)};

heading("Claim and complete, from $CLIENTS clients");
for my $case (@cases)
{
	my ($size, $commit) = @$case;
	my ($key, $what) = ("$size $commit", "$size at a time, synchronous_commit $commit");

	figure("No queue, a query and an INSERT, $what", $bare->{$key}, 'jobs/s');
	figure("Table queue, $what", $table->{$key}, 'jobs/s');
	figure("asyncpool, $what", $ours->{"$key usual"}, 'jobs/s');
	ratio('… against the table', $ours->{"$key usual"}, $table->{$key}, '×', 'at least' => 3);
	report_conditions($ours, $key);
}
