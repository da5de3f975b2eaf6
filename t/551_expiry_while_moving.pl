# A job's deadline passes while alter_job() is moving it to another pool.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql($s, q{SELECT asyncpool.create_pool('old'), asyncpool.stop('old')});
my $id = sql(
	$s, q{
	BEGIN;
	SELECT asyncpool.schedule('SELECT 1', pool => 'old', total_timeout => '2s') AS id \gset
	COMMIT;
	BEGIN;
	SELECT asyncpool.alter_job(:id, pool => 'default') AS altered \gset
	SELECT :id;});

# Deadlines are acted on in order, so this one's comes second.
my $later = sql($node,
	q{SELECT asyncpool.schedule('SELECT 1', pool => 'old', total_timeout => '2s')});
await_status($node, $later, 'failed');
sql($s, 'COMMIT');

becomes($s, "SELECT status, error_code FROM asyncpool.jobs WHERE id = $id",
	'failed|AP003', 'the job expires');
is(sql($s, "SELECT asyncpool.drain('$_', '5s')"), 't', "pool $_ is drained")
  for qw(old default);

done_testing();
