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

# Nor does a child's error show what its owner may not see of the parent.
sql($s, <<'SQL');
RESET ROLE;
CREATE ROLE bob LOGIN;
GRANT USAGE ON SCHEMA asyncpool TO bob;
CREATE FUNCTION as_bob() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS
	$$SELECT asyncpool.schedule('SELECT 1', run_at => now() + '1h')$$;
ALTER FUNCTION as_bob OWNER TO bob;
SQL
my $parent = sql($s,
	q{SELECT asyncpool.schedule('SELECT as_bob()', name => 'secret', wait_for_children => true)});
await_status($s, $parent, 'waiting');
sql($s, "SELECT asyncpool.cancel($parent); SET ROLE bob");
is( sql($s, 'SELECT error_message FROM asyncpool.jobs'),
	'job ' . ($parent + 1) . " was canceled because job $parent was canceled",
	"a child's error does not name another role's parent");

done_testing();
