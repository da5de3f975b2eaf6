# A search for deadlocks over a long chain, all of whose jobs are awaited.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', conf => 'deadlock_timeout = 100ms');

sql(
	$s, q{
	CREATE TABLE locked (n int);
	CREATE FUNCTION chain(length int) RETURNS SETOF bigint LANGUAGE plpgsql AS $$
	DECLARE
		id bigint := asyncpool.spawn('SELECT FROM public.locked');
	BEGIN
		FOR i IN 1..length LOOP
			RETURN NEXT id;
			id := asyncpool.spawn('SELECT 1', depends_on => ARRAY[id]);
		END LOOP;
	END $$});
sql($s, 'BEGIN; LOCK locked');
is(sqlstate($s, 'SELECT wait_any(array_agg(id)) FROM chain(10000) id'),
	'40P01', 'a chain whose root needs our lock is a deadlock');
sql($s, 'ROLLBACK; SELECT drain()');
is(sql($s, "SELECT count(*) FROM jobs WHERE status = 'ok'"), 10001, 'its jobs go on');

done_testing();
