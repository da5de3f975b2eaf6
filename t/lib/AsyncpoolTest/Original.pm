# A database with some of everything that a copy must carry over, and the checks
# that every kind of copy must pass.  It needs the roles alice and bob.

package AsyncpoolTest::Original;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use Test::More;

use parent 'Exporter';

our @EXPORT_OK = qw(populate contents is_inert runs_its_jobs adopts);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# populate(SESSION).  The unfinished jobs wait for the stopped pool "paused".
sub populate
{
	my ($session) = @_;

	create_ledger($session);
	return sql(
		$session, qq{
		GRANT USAGE ON SCHEMA asyncpool TO alice, bob;
		CREATE TYPE mood AS ENUM ('calm');
		SELECT asyncpool.alter_pool('default', max_workers => 3);
		SELECT asyncpool.create_pool('paused', queue_capacity => 77, rate_limit => 500.5);
		SELECT asyncpool.stop('paused');

		SET ROLE alice;
		SELECT asyncpool.schedule(@{[ mark('done', 'SELECT 42 AS answer') ]},
			name => 'done') AS done \\gset
		SELECT asyncpool.schedule('SELECT 1 / 0', name => 'failed') AS failed \\gset
		SELECT asyncpool.wait(ARRAY[:done, :failed], raise_error => false);
		SELECT asyncpool.schedule('INSERT INTO ledger VALUES (\$1::text)', 'calm'::mood,
			name => 'parent', task => 'family', pool => 'paused', priority => 3,
			depends_on => ARRAY[:done], serial_key => 'line') AS parent \\gset
		SELECT asyncpool.schedule(@{[ mark('child') ]}, name => 'child', task => 'family',
			depends_on => ARRAY[:parent], max_attempts => 2, timeout => '1h');
		SELECT asyncpool.cron('yearly', '\@yearly', @{[ mark('yearly') ]},
			time_zone => 'Asia/Tokyo');

		SET ROLE bob;
		SELECT asyncpool.schedule(@{[ mark('single') ]}, name => 'single', pool => 'paused',
			dedupe_key => 'once');
		RESET ROLE});
}

# contents(SESSION): all that must be the same in the original and a copy.
sub contents
{
	my ($session) = @_;

	return sql(
		$session, q{
		SELECT id, name, task, run, pool, owner, command, args, initial_priority, depends_on,
			dedupe_key, serial_key, max_attempts, timeout, submitted_at, finished_at, error_code
		FROM asyncpool.jobs WHERE name IN ('done', 'failed', 'parent', 'child', 'single')
		ORDER BY id;
		SELECT asyncpool.result_json(id) FROM asyncpool.jobs WHERE name = 'done';
		SELECT pool, state, min_workers, max_workers, queue_capacity, rate_limit
		FROM asyncpool.stat_pools ORDER BY pool;
		SELECT name, owner, schedule, time_zone, command, active FROM asyncpool.cron_jobs
		WHERE name = 'yearly'});
}

# is_inert(NEW SESSION): the copy runs none of the original's jobs.
sub is_inert
{
	my ($session) = @_;
	my $call = 'SELECT count(*) FROM asyncpool.jobs';

	like($session->attempt($call)->{stderr},
		qr/WARNING.*adopt/s, 'the first call in a copy warns');
	is($session->attempt($call)->{stderr}, '', 'the second does not');

	sql($session, q{SELECT asyncpool.start('paused')});
	is( sql(
			$session, q{
			SELECT asyncpool.wait(asyncpool.spawn('SELECT 1', pool => 'paused')),
				asyncpool.drain('paused')}),
		't|t',
		'the copy runs jobs of its own');
	is( sql(
			$session, q{
			SELECT status, wait_reason, count(*) FROM asyncpool.jobs
			WHERE finished_at IS NULL GROUP BY 1, 2}),
		'blocked|not_adopted|3',
		"the original's are blocked, and say why");
	is( sqlstate(
			$session,
			q{SELECT asyncpool.wait(id) FROM asyncpool.jobs WHERE name = 'child'}),
		'55000',
		'waiting for one is refused');
	is(marks($session), 'done', 'none has run');
	sql($session, q{SELECT asyncpool.stop('paused')});
	return;
}

# runs_its_jobs(SESSION, NAME): start the pool, and see everything run once.
sub runs_its_jobs
{
	my ($session, $name) = @_;

	sql(
		$session, q{
		SELECT asyncpool.start('paused');
		SELECT asyncpool.wait(array_agg(id)) FROM asyncpool.jobs
		WHERE name IN ('child', 'single');
		SET ROLE alice;
		SELECT asyncpool.cron_run('yearly') AS id \gset
		SELECT asyncpool.wait(:id);
		RESET ROLE});
	is( sql($session,
			q{SELECT string_agg(tag || ':' || who, ' ' ORDER BY tag) FROM ledger}),
		'calm:alice child:alice done:alice single:bob yearly:alice',
		"$name: each job runs once, as its owner");
	is( sql(
			$session, q{
			SELECT c.started_at >= p.finished_at FROM asyncpool.jobs c, asyncpool.jobs p
			WHERE c.name = 'child' AND p.name = 'parent'}),
		't',
		"$name: and after its dependencies");
	return;
}

# adopts(SESSION): adopt() makes the copy the original's equal.
sub adopts
{
	my ($session) = @_;

	sql($session, 'BEGIN; SELECT asyncpool.adopt(); ROLLBACK');
	is(sql($session, 'SELECT asyncpool.adopt()'),
		4, 'adopt() counts jobs and cron entries, also after a rollback');
	is(sql($session, 'SELECT asyncpool.adopt()'), 0, 'a second finds none');
	runs_its_jobs($session, 'adopted');
	return;
}

1;
