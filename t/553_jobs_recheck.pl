# An UPDATE that joins the view jobs checks the join again if its row changes.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use Test::More;

my $node = new_node('main');
my $s = session($node);

sql(
	$s, q{
	CREATE TABLE report AS SELECT asyncpool.schedule('SELECT 1', name => 'old') AS job_id, '' AS name;
	ANALYZE report});
my $new = sql($s, q{SELECT asyncpool.schedule('SELECT 1', name => 'new')});

my $other = session($node);
my $pid = $other->pid;
sql($s, "BEGIN; UPDATE report SET job_id = $new");
$other->start(
	'UPDATE report r SET name = j.name FROM asyncpool.jobs j WHERE j.id = r.job_id');
await_blocked($node, $pid);
sql($s, 'COMMIT');
$other->output;

isnt(sql($s, 'SELECT name FROM report'),
	'old', 'the row gets nothing from a job that it no longer names');

done_testing();
