# A role that sees a job but may not read its keys cannot confirm a guess at one.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql($s, <<'SQL');
CREATE ROLE monitor IN ROLE pg_monitor;
GRANT USAGE ON SCHEMA asyncpool TO monitor;
SELECT asyncpool.schedule('SELECT 1', dedupe_key => 'k', serial_key => 'k', idempotency_key => 'k');
SET ROLE monitor;
SQL

is(sql($s, 'SELECT count(*) FROM asyncpool.jobs'), 1, 'the role sees the job');
for my $key (qw(dedupe_key serial_key idempotency_key))
{
	unlike(
		sql($s, "EXPLAIN ANALYZE SELECT FROM asyncpool.jobs WHERE $key = 'k'"),
		qr/Rows Removed/, "a search by $key does not come upon it");
}

done_testing();
