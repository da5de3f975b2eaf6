# A run stays rightly counted when a job is handed over and then retried.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql($s, <<'SQL');
CREATE ROLE ann LOGIN SUPERUSER;
CREATE ROLE bob LOGIN SUPERUSER;
CREATE TABLE divisor AS SELECT 0 AS n;
SET ROLE ann;
SELECT count(asyncpool.schedule('SELECT 1', task => 'big')) FROM generate_series(1, 100);
SELECT count(asyncpool.schedule('SELECT 1', task => 'later', run_at => now() + '1h'))
FROM generate_series(1, 100);
SQL
my $id = sql($s,
	q{SELECT asyncpool.schedule('SELECT 1 / n FROM divisor', task => 'big')});

# An unfinished dependent keeps the failed job in memory.
sql($s, "RESET ROLE; SELECT asyncpool.schedule('SELECT 1', depends_on => '{$id}',
	run_if => 'always', run_at => now() + '1h'), asyncpool.drain()");

my $run = q{SELECT owner, status FROM asyncpool.tasks WHERE task = 'big'};
sql($s, q{SELECT asyncpool.drain(); SELECT asyncpool.reassign('ann', 'bob')});
is(sql($s, $run), 'bob|failed', 'the run is handed over');

sql($s, "UPDATE divisor SET n = 1; SELECT asyncpool.retry($id)");
await_status($s, $id, 'ok');
is(sql($s, $run), 'bob|ok', 'and succeeds when its job does');

is(sql($s, q{SELECT asyncpool.cancel(task => 'later', if_exists => true)}),
	0, 'unfinished jobs go too');
is(sql($s, q{SET ROLE bob; SELECT asyncpool.cancel(task => 'later')}),
	100, 'to the new owner');

done_testing();
