# Whatever an administrator's trigger or index on the journal does, each job
# takes effect once and the server stays up.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Ledger qw(:all);
use AsyncpoolTest::Server qw(crashes);
use Test::More;

my $node = new_node('main', preload => 1);
my $admin = session($node);

create_ledger($admin);
sql(
	$admin, q{
	CREATE ROLE alice LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO alice;
	CREATE TABLE private (id bigint);
	CREATE TABLE parent (id bigint PRIMARY KEY);
	CREATE TABLE child (id bigint REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
	GRANT ALL ON child TO alice});

# Runs a job that succeeds and one that fails, as a role without privileges.
sub jobs_are_unharmed
{
	my ($name) = @_;

	sql($admin, 'TRUNCATE ledger');
	is( session($node, user => 'alice')->attempt(
			qq{
			SELECT asyncpool.schedule(@{[ mark('done') ]}) AS a, asyncpool.schedule('SELECT 1 / 0') AS b \\gset
			SELECT asyncpool.wait(ARRAY[:a, :b], raise_error => false), asyncpool.drain() \\gset
			SELECT status, error_code FROM asyncpool.jobs WHERE id IN (:a, :b) ORDER BY id;
			SELECT tag FROM ledger WHERE tag = 'done'})->{stdout},
		"ok|\nfailed|22012\ndone",
		"jobs are unharmed by $name");
	return;
}

# with_trigger(NAME, DECLARATION, BODY)
sub with_trigger
{
	my ($name, $declaration, $body) = @_;

	sql(
		$admin, qq{
		CREATE FUNCTION added() RETURNS trigger LANGUAGE plpgsql AS \$\$BEGIN $body; RETURN NULL; END\$\$;
		CREATE $declaration EXECUTE FUNCTION added()});
	jobs_are_unharmed("a trigger that $name");
	return sql($admin, 'DROP FUNCTION added CASCADE');
}

my $on = 'TRIGGER added AFTER INSERT ON asyncpool.job_state';
my $each_row = "$on FOR EACH ROW";

with_trigger('notifies', $each_row, q{PERFORM pg_notify('news', NEW.id::text)});
with_trigger('reads our views', $each_row,
	'PERFORM FROM asyncpool.jobs WHERE id = NEW.id; PERFORM FROM asyncpool.stat_pools');
with_trigger("needs rights that the job's owner lacks", $each_row, 'INSERT INTO private VALUES (NEW.id)');
with_trigger('changes a setting', $each_row, 'SET search_path = pg_catalog');
with_trigger('has a transition table', "$on REFERENCING NEW TABLE AS fresh FOR EACH ROW", 'PERFORM FROM fresh');
with_trigger('is for each statement', "$on FOR EACH STATEMENT", q{RAISE 'objection'});
with_trigger('is deferred', "CONSTRAINT $on INITIALLY DEFERRED FOR EACH ROW", q{RAISE 'objection'});

with_trigger('schedules a job', "$each_row WHEN (NEW.error_code = '22012')",
	"PERFORM asyncpool.schedule(@{[ mark('alert') ]})");
sql($admin, 'SELECT asyncpool.drain()');
is(marks($admin), 'alert done', "the trigger's job runs once");

with_trigger('breaks a deferred constraint', $each_row, 'INSERT INTO child VALUES (NEW.id)');
is(sql($admin, 'SELECT count(*) FROM child'), 0, 'the constraint holds');

for my $change (
	'ALTER TABLE asyncpool.job_state ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY',
	'ALTER TABLE asyncpool.job_state ADD CHECK (false) NOT VALID',
	'ALTER TABLE asyncpool.job_state ADD FOREIGN KEY (id) REFERENCES parent NOT VALID',
	'ALTER TABLE asyncpool.job_state REPLICA IDENTITY FULL, SET (fillfactor = 50)',
	'ALTER INDEX asyncpool.job_state_pkey RENAME TO renamed',
	'CREATE UNIQUE INDEX ON asyncpool.job (id DESC) INCLUDE (name)',
	'DROP INDEX asyncpool.job_state_cause_idx',
	'CREATE INDEX job_state_cause_idx ON asyncpool.job_state (cause) WHERE cause IS NOT NULL')
{
	sql($admin, $change);
	jobs_are_unharmed($change);
}

$node->restart;
sql($node, 'SELECT asyncpool.drain()');
is(marks($node), 'done', 'nothing runs again after a restart');
is(crashes($node), 0, 'the server did not crash');

done_testing();
