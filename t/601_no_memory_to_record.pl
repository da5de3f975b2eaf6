# A worker that has no memory to record a failure does not keep its slot for ever.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(crashes);
use Test::More;

my $node = new_node('main', preload => 1);
my $admin = session($node);

sql(
	$admin, q{
	CREATE FUNCTION starve_workers(id bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF (SELECT backend_type FROM pg_stat_activity WHERE pid = pg_backend_pid())
			= 'asyncpool worker' THEN
			RAISE out_of_memory;
		END IF;
		RETURN id;
	END $$;
	CREATE INDEX ON asyncpool.job_state (starve_workers(id))});

my $job = sql($admin, q{SELECT asyncpool.schedule('SELECT 1 / 0')});

becomes($admin, "SELECT status, error_code, attempts FROM asyncpool.jobs WHERE id = $job",
	'failed|AP002|1', 'the worker exits, and its attempt is written off');
is(crashes($node), 0, 'the server stays up');

done_testing();
