# A limited group whose jobs belong to more roles than are reviewed at once.
use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('limits_many_roles');
my $db = session($node);

sql($db, q{SELECT asyncpool.limit_group('default', 'acme', max_running => 0)});
sql($db, qq{
	CREATE ROLE r$_ LOGIN; GRANT USAGE ON SCHEMA asyncpool TO r$_; SET ROLE r$_;
	SELECT asyncpool.schedule('SELECT', group_key => 'acme'); RESET ROLE})
  for 1 .. 18;
sql($db, q{SELECT asyncpool.limit_group('default', 'acme', max_queued => 100)});

my $id = sql($db, q{SELECT asyncpool.schedule('SELECT', run_at => now() + interval '200 ms')});
becomes($db, "SELECT status FROM asyncpool.jobs WHERE id = $id", 'ok', 'the launcher gets to other timers');

sql($db, q{SELECT asyncpool.limit_group('default', 'acme', max_running => 1, rate_limit => 100)});
becomes($db, q{SELECT count(*) FROM asyncpool.jobs WHERE group_key = 'acme' AND status = 'ok'},
	18, "every role's job runs");

done_testing();
