# Runs examples/order_flow.

use strict;
use warnings FATAL => 'all';

use AsyncpoolPrograms qw(output_of);
use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('shop');

local @ENV{qw(PGHOST PGPORT PGDATABASE PYTHONPATH)} =
  ($node->host, $node->port, 'postgres', 'clients/python');

is(output_of('/usr/bin/python3', 'examples/order_flow/demo.py'), <<~'END', 'each order ends as it should');
	tea, good card: confirmed; provider: ['charge', 'mail']
	    reserve=ok charge=ok paid=ok mail=ok compensate=skipped
	tea, flaky card: confirmed; provider: ['charge', 'mail']
	    reserve=ok charge=ok paid=ok mail=ok compensate=skipped
	tea, declined card: canceled; provider: []
	    reserve=ok charge=failed paid=canceled mail=canceled compensate=ok
	tea, silent card: canceled; provider: ['charge', 'refund']
	    reserve=ok charge=ok paid=failed mail=canceled compensate=ok
	saffron, good card: canceled; provider: []
	    reserve=failed charge=canceled paid=canceled mail=canceled compensate=ok
	saffron in stock: 0
	tea in stock: 8
	END
is(sql($node, 'SELECT count(*) FROM asyncpool.jobs'), 25, 'five steps are five jobs');

done_testing();
