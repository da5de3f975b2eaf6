# Handler jobs and signals reach a logical subscriber, lie dormant there, and go
# on after adopt().

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Replication qw(:all);
use Test::More;

my $publisher = new_node('publisher', init => { allows_streaming => 'logical' });
my $subscriber = new_node('subscriber',
	conf => "max_worker_processes = 20\nwal_retrieve_retry_interval = 50ms");

# Leaves jobs in each state.  All their names and signals end in the given word.
sub fill
{
	my ($word) = @_;

	sql(
		$publisher, qq{
		SET search_path = asyncpool;
		SELECT enqueue('done', to_jsonb(i), name => 'done $word') FROM generate_series(1, 3) i;
		SELECT complete(array_agg(token), jsonb_agg(payload)) FROM claim('{done}', 3);
		SELECT enqueue('$word', '"claimed"', name => 'claimed $word') AS claimed \\gset
		SELECT claim('{$word}', lease => '1 day');
		SELECT enqueue('$word', '"retried"', name => 'retried $word', retry_delay => '0');
		SELECT fail(token, 'bad luck') FROM claim('{$word}');
		SELECT expect('early $word', name => 'early $word', depends_on => ARRAY[:claimed]);
		SELECT signal('early $word', '"kept"');
		SELECT expect('late $word', name => 'late $word')});
	return;
}

# This takes the id of the publisher's first job.
sql($subscriber, q{SELECT asyncpool.enqueue('own', '"own"')});
fill('copied');
subscribe($subscriber, $publisher);
fill('streamed');
is(catch_up($subscriber, $publisher), '', 'the jobs are copied and streamed');

my $s = session($subscriber);
sql($s, 'SET search_path = asyncpool');
is(sql($s, q{SELECT payload, complete(token) FROM claim('{own,done,copied,streamed}', 20)}),
	'"own"|{}', 'a subscriber offers only its own job');
is(sqlstate($s, q{SELECT signal('late streamed')}), '55000', "and takes no signal for the publisher's");

unsubscribe($subscriber);
sql($s, 'SELECT adopt()');
for my $word (qw(copied streamed))
{
	is( sql(
			$s, qq{
			SELECT string_agg(result_json(id)::text, ' ' ORDER BY payload) FROM jobs
			WHERE name = 'done $word'}),
		'1 2 3',
		"$word: finished jobs have their results");
	is( sql($s, "SELECT payload, attempt, complete(token) FROM claim('{$word}', 20) ORDER BY 1"),
		qq["claimed"|1|{}\n"retried"|2|{}],
		"$word: after adoption the others are claimed, and only a failure has spent an attempt");
	is(sql($s, "SELECT result_json(id) FROM jobs WHERE name = 'early $word'"),
		'"kept"', "$word: an early signal was kept");
	is(sql($s, "SELECT signal('late $word', '2')"), 't', "$word: another is still expected");
	is(sql($s, "SELECT result_json(id) FROM jobs WHERE name = 'late $word'"),
		2, "$word: and gives its result");
}

done_testing();
