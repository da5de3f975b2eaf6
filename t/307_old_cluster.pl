# pg_upgrade from a cluster that has version 1.0 to one that has the present
# build.  The extension arrives at 1.0, and is updated afterwards.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::PgUpgrade qw(pg_upgrade_ok);
use AsyncpoolTest::Release qw(:all);
use Test::More;

my $old = release_node('old', preload => 1);
my $new = upgrade_node('new', preload => 1);

sql($new, 'DROP ROLE alice, bob');
$_->stop for $old, $new;
pg_upgrade_ok($old, $new);

$new->start;
await_tick($new);
has_contents($new, 'at 1.0');
sql($new, 'ALTER EXTENSION asyncpool UPDATE');
has_contents($new, 'updated');
has_grants($new, 'updated');
is(sql($new, 'SELECT asyncpool.adopt()'), 0, 'there is nothing to adopt');
finishes_its_jobs($new, 'updated');

done_testing();
