# Limits that can be set from PostgreSQL 17 on: transaction_timeout, and the size
# of the NOTIFY queue.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use PostgreSQL::Test::Utils;
use Test::More;

my ($node, $s) = job_node('main', conf => 'max_notify_queue_pages = 64');
my $slow = q{SELECT put('undone'), pg_sleep(1000)};

for my $submit (\&schedule, \&spawn)
{
	my $id = $submit->(
		$s, $slow, q{settings => '{"transaction_timeout": "50ms"}'},
		'max_attempts => 2', "retry_delay => '1ms'");

	is(outcome($s, $id), 'failed 25P04', 'a job exceeds transaction_timeout');
	like(
		job($s, $id, 'attempts, error_message'),
		qr/^2\|.*transaction timeout/,
		'each attempt counts, and the error names the limit');
}
is(traces($s), '', 'its work is undone');

sql(
	$s, q{
	CREATE ROLE hasty LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO hasty;
	ALTER ROLE hasty SET transaction_timeout = '1ms';
	SET ROLE hasty});
is(outcome($s, schedule($s, 'SELECT pg_sleep(1000)')),
	'failed 25P04', 'even the least limit on a role leaves time to record that');
sql($s, 'RESET ROLE');

# A listener in a transaction reads nothing, so the queue fills.
my $listener = session($node);

sql($listener, 'LISTEN c');
sql($listener, 'BEGIN');
poll_until('the NOTIFY queue to fill',
	sub { sqlstate($s, "SELECT pg_notify('c', repeat('x', 7000))") eq '54000' });

my $notify = "notify => 'c'";
for my $submit (\&schedule, \&spawn)
{
	my $failed = $submit->($s, 'SELECT 1 / 0', $notify);
	my $dependent = $submit->($s, 'SELECT', $notify, "depends_on => '{$failed}'");

	is(outcome($s, $failed), 'failed 22012',
		'with the queue full, a job with "notify" fails with its own error');
	is(outcome($s, $dependent), 'canceled AP001', 'its dependent is canceled');
	is(outcome($s, $submit->($s, 'SELECT', $notify)), 'ok', 'another succeeds');
	is(outcome($s, $submit->($s, 'NOTIFY c')),
		'failed 54000', 'a NOTIFY in a command fails');
	is(outcome($s, $submit->($s, 'SELECT')), 'ok', 'and other jobs go on');
}
like(
	slurp_file($node->logfile),
	qr/WARNING:  could not notify channel "c"/,
	'the log tells of the notifications that were dropped');

done_testing();
