# The present library, not preloaded, finishes the work of version 1.0 in a
# database that is never updated.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest::Release qw(:all);
use Test::More;

my $node = restart_upgraded(release_node('main'));

has_contents($node, 'at 1.0');
has_grants($node, 'at 1.0');
finishes_its_jobs($node, 'at 1.0');

done_testing();
