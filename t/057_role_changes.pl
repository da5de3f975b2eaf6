# What happens to a role after it has submitted a job concerns that job alone.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(:all);
use Test::More;

my $node = new_node('main');
my $admin = session($node);
my %change = (
	dropped => 'DROP OWNED BY dropped; DROP ROLE dropped',
	replaced =>
	  'DROP OWNED BY replaced; DROP ROLE replaced; CREATE ROLE replaced LOGIN SUPERUSER',
	locked_out => 'ALTER ROLE locked_out NOLOGIN',
	shut_out => 'REVOKE CONNECT ON DATABASE postgres FROM shut_out',
	renamed => 'ALTER ROLE renamed RENAME TO new_name',
	untouched => 'SELECT');
my @failing = qw(dropped replaced locked_out shut_out);

create_ledger($admin);
sql($admin, 'REVOKE CONNECT ON DATABASE postgres FROM PUBLIC');

for my $situation ('with warm workers', 'across a restart')
{
	my %job;

	# The delay runs out by itself; the stopped pool makes sure of the order.
	for my $role (sort keys %change)
	{
		sql(
			$admin, qq{
			CREATE ROLE $role LOGIN;
			GRANT CONNECT ON DATABASE postgres TO $role;
			GRANT USAGE ON SCHEMA asyncpool TO $role});
		sql($node, q{SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'))},
			user => $role);
	}
	sql($admin, 'SELECT asyncpool.stop()');
	$job{$_} =
	  schedule_mark(session($node, user => $_), $_, q{run_at => now() + '0.3s'})
	  for sort keys %change;

	sql($admin, $_) for values %change;
	if ($situation =~ /restart/)
	{
		$node->restart;
		$admin = session($node);
	}

	my $position = log_position($node);
	my $ids = join ',', values %job;

	sql($admin,
		"SELECT asyncpool.start(); SELECT asyncpool.wait('{$ids}', raise_error => false)"
	);
	like(
		sql($admin,
			"SELECT status, error_message FROM asyncpool.jobs WHERE id = $job{$_}"),
		qr/^failed\|.*(?:owner|role)/,
		"$situation: the job of the role $_ fails, and says why") for @failing;
	is( sql($admin, 'SELECT tag, who FROM ledger ORDER BY tag'),
		"renamed|new_name\nuntouched|untouched",
		"$situation: the others run, as their owners");
	is( sql($node, "SELECT owner, status FROM asyncpool.jobs WHERE id = $job{renamed}",
			user => 'new_name'),
		'new_name|ok',
		"$situation: a renamed role keeps its job");
	cmp_ok(scalar(log_entries($node, $position)),
		'<=', 20, "$situation: the log stays short");

	sql(
		$admin, q{
		TRUNCATE ledger;
		DROP OWNED BY replaced, locked_out, shut_out, new_name, untouched;
		DROP ROLE replaced, locked_out, shut_out, new_name, untouched});
}

becomes($admin, workers_agree(), 'agree', 'no worker is left on the books');
is(crashes($node), 0, 'the server never crashed');

done_testing();
