# retry() may not make a parent and its children wait for each other.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql($s, <<'SQL');
SELECT asyncpool.create_pool('never'), asyncpool.stop('never');
SELECT asyncpool.schedule('SELECT 1', name => 'gate', pool => 'never');
CREATE FUNCTION job(n text) RETURNS bigint LANGUAGE sql AS
	$$SELECT max(id) FROM asyncpool.jobs WHERE name = n$$;
SQL

# The child may depend on its parent's sequel, since that has been canceled.
sub family
{
	my ($child) = @_;

	sql($s, <<"SQL");
BEGIN;
SELECT asyncpool.schedule(\$\$SELECT asyncpool.schedule('SELECT 1', name => 'child', $child)\$\$,
	name => 'parent', wait_for_children => true);
SELECT asyncpool.schedule('SELECT 1', name => 'sequel', depends_on => ARRAY[job('parent')]);
SELECT asyncpool.cancel(job('sequel'));
COMMIT;
SQL
	return;
}

my $statuses = 'SELECT ' . join ', ',
  map { "asyncpool.status(job('$_'))" } qw(parent child sequel);
$statuses .= q{ WHERE job('child') > job('parent')};
my $retry = q{SELECT asyncpool.retry(job('sequel'))};

family(q{depends_on => ARRAY[job('sequel')]});
becomes($s, $statuses, 'failed|canceled|canceled', 'the parent fails');
is(sqlstate($s, $retry), '42P19', 'a cycle of revived jobs is refused');
is(sql($s, $statuses), 'failed|canceled|canceled', 'and nothing changes');

family(q{depends_on => ARRAY[job('sequel'), job('gate')], run_if => 'always'});
becomes($s, $statuses, 'waiting|blocked|canceled', 'the parent waits');
is(sqlstate($s, $retry), '42P19', 'so is a cycle through unfinished jobs');

sql($s, q{SELECT asyncpool.cancel(job('gate'))});
becomes($s, $statuses, 'ok|ok|canceled', 'the family ends');
is(sql($s, $retry), 1, 'after which there is no cycle');
becomes($s, $statuses, 'ok|ok|ok', 'and the sequel runs');

# Whichever of a retry and a new child comes second sees the other uncommitted.
my $parent_of = sub {
	sql($s, <<"SQL");
BEGIN;
SELECT asyncpool.schedule(\$\$$_[0]\$\$, name => 'parent', wait_for_children => true);
SELECT asyncpool.cancel(asyncpool.schedule('SELECT 1', name => 'sequel', depends_on => ARRAY[job('parent')]));
COMMIT;
SQL
};
my $submit =
  q{SELECT asyncpool.schedule('SELECT 1', depends_on => ARRAY[job('sequel')])};

$parent_of->("$retry; $submit");
becomes($s, q{SELECT error_code FROM asyncpool.jobs WHERE id = job('parent')},
	'42P19', 'a child may not close a cycle with an uncommitted retry');

my $gate = gate($node);
$parent_of->("$submit; " . $gate->command);
$gate->await;
is(sqlstate($s, $retry), '42P19', 'nor a retry with an uncommitted child');
$gate->release;

done_testing();
