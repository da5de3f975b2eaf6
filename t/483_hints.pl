# Errors that say what went wrong, or what to do instead.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use Test::More;

my ($node, $s) = job_node('main');

sql(
	$s, q{
	CREATE FUNCTION hint_of(command text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		hint text;
	BEGIN
		EXECUTE command;
		RETURN 'no error';
	EXCEPTION WHEN OTHERS THEN
		GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
		RETURN hint;
	END $$;
	CREATE PROCEDURE nest(depth integer) LANGUAGE sql AS $$
		SELECT 1 / depth;
		SELECT schedule('CALL nest($1)', depth - 1, wait_for_children => true)$$;
	SELECT cron('etl', '@yearly', 'SELECT 1')});

like(sql($s, "SELECT hint_of(\$\$$_->[0]\$\$)"), $_->[1], $_->[0])
  for [ q{SELECT task('etl', status => 'cancelled')}, qr/waiting/ ],
  [ q{SELECT wait(task => 'etl')}, qr/cron_run/ ],
  [ q{SELECT wait(task => 'elt')}, qr/SET ROLE/ ],
  [ q{UPDATE jobs SET priority = 1 WHERE id = 1}, qr/alter_job/ ],
  [ q{DELETE FROM jobs}, qr/remove/ ],
  [ q{INSERT INTO jobs (command) VALUES ('SELECT 1')}, qr/schedule/ ];

my $id = sql($s, q{SELECT schedule('CALL nest(3)', wait_for_children => true)});
becomes($s, "SELECT status, error_detail FROM jobs WHERE id = $id",
	'failed|division by zero', 'the cause of a failure passes up through parents');

done_testing();
