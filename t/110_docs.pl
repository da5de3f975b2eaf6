# The README's SQL does what the README shows, and the reference names all of
# the installed extension's interface.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('docs', extension => 0);
my $psql = session($node);

sub without_trailing_space
{
	my ($text) = @_;

	return $text =~ s/ +$//mgr;
}

# A block of text is the last table that the block of SQL before it prints.
my @blocks = slurp_file('README.md') =~ /^```(sql|text)\n(.*?)^```$/msg;
my $printed;

sql($psql, '\pset format aligned \pset tuples_only off \pset footer off');
while (my ($language, $block) = splice @blocks, 0, 2)
{
	my ($first_line) = $block =~ /^\s*(.*)/;

	if ($language eq 'sql')
	{
		$printed = without_trailing_space(sql($psql, $block));
		next;
	}
	is((split /\n{2,}/, $printed)[-1] =~ s/\n*\z/\n/r,
		$block, "the README's table: $first_line");
}

sql($node, q{SELECT asyncpool.wait(ARRAY(SELECT id FROM asyncpool.jobs WHERE handler IS NULL))});
is(sql($node, 'SELECT count(*) FROM payments WHERE cents = id'), 10000, 'the backfill filled every row');
becomes($node, q{SELECT handler, payload FROM asyncpool.claim('{send mail}')},
	'send mail|{"to": "ann"}', 'the pipeline reaches its handler');

is( sql($node, 'SELECT * FROM totals ORDER BY product'),
	"coffee|500500\ntea|30",
	'the single job and the graph took effect, once and in order');
is(sql($node, q{SELECT count(*) FROM pg_indexes WHERE tablename = 'orders'}),
	1, 'the index was built');
is( sql(
		$node, q{
		SELECT asyncpool.cron_run('nightly vacuum') AS id \gset
		CALL asyncpool.watch(:id);
		SELECT command_tag FROM asyncpool.jobs WHERE id = :id}),
	'VACUUM',
	'the cron entry works');
is( sql($node,
		q{SELECT asyncpool.result_json(asyncpool.spawn('SELECT current_user AS role'))},
		user => 'app'),
	'[{"role": "app"}]',
	'the grant is all that another role needs');

my $reference = slurp_file('docs/reference.md');

# The text under a heading, up to the next one.
sub section
{
	my ($heading) = @_;

	return $reference =~ /^#+ \Q$heading\E\n(.*?)(?:^#|\z)/ms ? $1 : '';
}

# For a query that gives a name, then the names that belong to it.
sub name_lists
{
	my ($query) = @_;
	my @lists = map { [ split /[| ]/ ] } split /\n/, sql($psql, $query);

	@lists or BAIL_OUT("no rows from: $query");
	return @lists;
}

sub names_all
{
	my ($text, $names, $test) = @_;

	return is_deeply([ grep { $text !~ /`\Q$_\E`/ } @$names ], [], $test);
}

sql($psql, '\pset format unaligned \pset tuples_only on');

# A signature that ends in "..." leaves the rest to its chapter, or to the table
# of parameters.
for my $list (
	name_lists(
		q{SELECT DISTINCT proname, array_to_string(proargnames[1:pronargs], ' ')
		  FROM pg_proc
		  WHERE pronamespace = 'asyncpool'::regnamespace AND proname !~ '^_' ORDER BY 1}))
{
	my ($function, @parameters) = @$list;
	my $signature = join ', ', @parameters;

	if (my ($short, $leading) = $reference =~ /(`$function\(([\w, ]+), \.\.\.\)`)/)
	{
		my ($chapter) = grep { /\Q$short\E/ } split /^## /m, $reference;
		my @leading = split /, /, $leading;

		is(join(', ', splice @parameters, 0, scalar @leading),
			$leading, "the first parameters of $function()");
		names_all($chapter . section('Parameters of a job'),
			\@parameters, "the other parameters of $function()");
		next;
	}
	my @documented = $reference =~ /`\Q$function\E\([^`]*\)`/g;

	like("@documented", qr/\Q`$function($signature)`\E/,
		"the signature of $function()");
}

for my $list (
	name_lists(
		q{SELECT relname, string_agg(attname, ' ')
		  FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		  WHERE relnamespace = 'asyncpool'::regnamespace AND relkind = 'v'
		  GROUP BY relname ORDER BY 1}))
{
	my ($view, @columns) = @$list;

	names_all(section($view), \@columns, "the columns of $view");
}

names_all(
	section('Settings'),
	[
		map { @$_ }
		  name_lists(q{SELECT name FROM pg_settings WHERE name ~ '^asyncpool\.'})
	],
	'the settings');

done_testing();
