# transaction_timeout does not apply to the maintainer.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(:all);
use Test::More;

my ($node, $admin) = job_node('main');

# The index makes each firing outlast the limit.
sql(
	$admin, q{
	CREATE FUNCTION slowly(id bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE
		AS $$ BEGIN PERFORM pg_catalog.pg_sleep(0.3); RETURN id; END $$;
	CREATE INDEX ON asyncpool.job (slowly(id));
	ALTER DATABASE postgres SET transaction_timeout = '100ms';
	SELECT stop();
	SELECT cron('tick', '1 second', 'SELECT 1')});

poll_sql($admin, 'SELECT last_job_id IS NOT NULL FROM cron_jobs');
is(sql($admin, 'SELECT worker_start_failures FROM stat_server'),
	0, 'cron fires, and no maintainer dies');

done_testing();
