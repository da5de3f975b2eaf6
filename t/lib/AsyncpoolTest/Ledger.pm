# A table in which jobs leave their mark, so that a test can tell from their own
# effects which of them ran, and how often.  It does not depend on the extension.

package AsyncpoolTest::Ledger;

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(sql literal);

use parent 'Exporter';

our @EXPORT_OK = qw(create_ledger mark schedule_mark schedule_marks marks tally);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# create_ledger(TARGET, OPTIONS)
sub create_ledger
{
	my ($target, %options) = @_;

	return sql(
		$target, q{
		CREATE TABLE public.ledger (tag text, who name DEFAULT current_user);
		GRANT ALL ON public.ledger TO PUBLIC}, %options);
}

# mark(TAG, STATEMENT...): as a string constant, a command that leaves the mark
# and then runs the statements.
sub mark
{
	my ($tag, @statements) = @_;

	return literal(join '; ', "INSERT INTO public.ledger VALUES ('$tag')",
		@statements);
}

# schedule_mark(TARGET, TAG, ARGUMENT...): the id of a new job that leaves the
# mark.  The arguments are for schedule().
sub schedule_mark
{
	my ($target, $tag, @arguments) = @_;

	return sql($target,
		'SELECT asyncpool.schedule(' . join(', ', mark($tag), @arguments) . ')');
}

# schedule_marks(TARGET, TASK, COUNT, ARGUMENT...): that many jobs in the task,
# each with a mark of its own.
sub schedule_marks
{
	my ($target, $task, $count, @arguments) = @_;
	my $rest = join ', ', "task => '$task'", @arguments;

	return sql(
		$target, qq{
		SELECT count(asyncpool.schedule('INSERT INTO public.ledger VALUES (\$1)',
			'$task ' || n, $rest))
		FROM generate_series(1, $count) n});
}

# marks(TARGET, OPTIONS): all marks in alphabetical order, repeats included.
sub marks
{
	my ($target, %options) = @_;

	return sql($target,
		q{SELECT string_agg(tag, ' ' ORDER BY tag) FROM public.ledger},
		%options);
}

# tally(TARGET, TASK): "MARKS|DISTINCT MARKS" of schedule_marks()'s jobs.
sub tally
{
	my ($target, $task) = @_;

	return sql(
		$target, qq{
		SELECT count(*), count(DISTINCT tag) FROM public.ledger
		WHERE tag LIKE '$task %'});
}

1;
