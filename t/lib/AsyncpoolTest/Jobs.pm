# Shorthand for tests that submit many jobs and look at each.

package AsyncpoolTest::Jobs;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(new_node session sql literal poll_sql);

use parent 'Exporter';

our @EXPORT_OK =
  qw(job_node schedule spawn job outcome await_job traces await_waiters);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# job_node(NAME, OPTIONS): a node as from new_node(), and a session.  asyncpool
# is on the search path, and jobs can leave traces in "sink" by calling put().
sub job_node
{
	my ($name, %options) = @_;
	my $node = new_node($name, %options,
		conf => "search_path = 'public, asyncpool'\n" . ($options{conf} // ''));
	my $session = session($node);

	sql(
		$session, q{
		CREATE TABLE sink (seq serial, v text);
		CREATE FUNCTION put(v text) RETURNS void LANGUAGE sql
			AS 'INSERT INTO sink (v) VALUES (v)'});
	return ($node, $session);
}

sub _submit
{
	my ($function, $target, $command, @arguments) = @_;

	return sql($target,
		"SELECT $function(" . join(', ', literal($command), @arguments) . ')');
}

# schedule(TARGET, COMMAND, ARGUMENTS): the id.  Arguments are SQL.
sub schedule
{
	my (@arguments) = @_;

	return _submit('schedule', @arguments);
}

sub spawn
{
	my (@arguments) = @_;

	return _submit('spawn', @arguments);
}

# job(TARGET, ID, COLUMNS): from the view "jobs".
sub job
{
	my ($target, $id, $columns) = @_;

	return sql($target, "SELECT $columns FROM jobs WHERE id = $id");
}

# await_job(TARGET, ID, CONDITION): until its row of that view meets it.
sub await_job
{
	my ($target, $id, $condition) = @_;

	return poll_sql($target, "SELECT $condition FROM jobs WHERE id = $id");
}

# await_waiters(TARGET, ID, COUNT = 1)
sub await_waiters
{
	my ($target, $id, $count) = @_;

	return await_job($target, $id, 'waiters = ' . ($count // 1));
}

# outcome(TARGET, ID): wait for a job, and give its status and error code.
sub outcome
{
	my ($target, $id) = @_;

	sql($target, "SELECT wait($id, raise_error => false)");
	return job($target, $id, "concat_ws(' ', status, error_code)");
}

# traces(TARGET): those left since the last call, in order.
sub traces
{
	my ($target) = @_;

	return sql(
		$target, q{
		WITH taken AS (DELETE FROM sink RETURNING *)
		SELECT string_agg(v, ' ' ORDER BY seq) FROM taken});
}

1;
