# A session that schedules jobs until it is told to stop, for tests that do
# something to the journal meanwhile.  Every other job fails once, and is retried.

package AsyncpoolTest::Load;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(session sql poll_until);
use Test::More;

# start(NODE): returns once jobs are running.
sub start
{
	my ($class, $node) = @_;
	my $self = bless { node => $node, observer => session($node) }, $class;

	sql(
		$self->{observer}, q{
		CREATE SCHEMA load;
		CREATE TABLE load.asked (id bigint);
		CREATE TABLE load.done (id bigint);
		CREATE TABLE load.enough ();
		CREATE PROCEDURE load.work(flaky boolean) LANGUAGE plpgsql AS $$
		BEGIN
			INSERT INTO load.done VALUES (asyncpool.current_job());
			IF flaky THEN
				PERFORM 1 / (attempts - 1) FROM asyncpool.jobs WHERE id = asyncpool.current_job();
			END IF;
		END
		$$;
		CREATE PROCEDURE load.produce() LANGUAGE plpgsql AS $$
		BEGIN
			WHILE NOT EXISTS (TABLE load.enough) LOOP
				INSERT INTO load.asked
				SELECT asyncpool.schedule('CALL load.work($1)', n = 2, task => 'load',
					max_attempts => n, retry_delay => '1ms', settings => '{"asyncpool.log_failures": "off"}')
				FROM generate_series(1, 2) n;
				COMMIT;
				PERFORM pg_sleep(0.003);
			END LOOP;
		END
		$$});
	$self->{producer} = session($node)->start('CALL load.produce()');
	$self->await(10);
	return $self;
}

# await(COUNT): until that many more jobs have run, or the session has failed.
sub await
{
	my ($self, $count) = @_;
	my $done = sub { sql($self->{observer}, 'SELECT count(*) FROM load.done') };
	my $goal = $done->() + $count;

	return poll_until("$count more jobs",
		sub { $done->() >= $goal || $self->{producer}->is_done });
}

# finish(NAME): stop, and check that each job succeeded once, also by what the
# journal says after a restart.
sub finish
{
	my ($self, $name) = @_;
	my $node = $self->{node};

	sql($node, 'INSERT INTO load.enough DEFAULT VALUES');
	is($self->{producer}->finish->{stderr}, '', "$name: no submission failed");
	sql($node, 'SELECT asyncpool.drain()');
	$node->restart;
	sql($node, 'SELECT asyncpool.drain()');

	my $asked = sql($node, 'SELECT count(*) FROM load.asked');
	is( sql(
			$node, q{
			SELECT status, error_message, attempts = max_attempts, count(*) FROM asyncpool.jobs
			WHERE task = 'load' GROUP BY 1, 2, 3}),
		"ok||t|$asked",
		"$name: no job was lost, and none failed");
	is(sql($node, 'SELECT count(*), count(DISTINCT id) FROM load.done'),
		"$asked|$asked", "$name: each took effect once");
	return;
}

1;
