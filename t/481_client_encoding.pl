# A worker has no client, so client_encoding cannot make a message fail a job.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use AsyncpoolTest::Jobs qw(job_node);
use Test::More;

my ($node, $s) = job_node('main');

sql(
	$s, q{
	CREATE ROLE narrow SUPERUSER LOGIN;
	ALTER ROLE narrow SET client_encoding = LATIN1;
	CREATE PROCEDURE speak() LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '%', chr(8364); END $$});

# Runs a job as a role, and returns its id.
sub run_as
{
	my ($user, $arguments) = @_;
	my $id = sql($node, "SELECT schedule($arguments)", user => $user);

	sql($s, "SELECT wait($id, raise_error => false)");
	return $id;
}

my $me = sql($s, 'SELECT current_user');
for ([ "its role's", 'narrow', q{'CALL speak()'} ],
	[ 'its own', $me, q{'SET client_encoding = LATIN1; CALL speak()'} ])
{
	my ($whose, @job) = @$_;
	my $id = run_as(@job);

	is(sql($s, "SELECT status($id), (SELECT ascii(message) FROM job_messages WHERE job_id = $id)"),
		'ok|8364', "a notice is kept although $whose encoding cannot hold it");
}

my $id = run_as('narrow', q{'SELECT chr(8364)::integer'});
is(sql($s, "SELECT error_code FROM jobs WHERE id = $id"), '22P02', 'an error stays itself');

my $file = literal(sql($s, 'SHOW data_directory') . '/copied');
for ([ '', 'e90a' ], [ q{(ENCODING 'UTF8')}, 'c3a90a' ])
{
	my ($options, $bytes) = @$_;

	run_as('narrow', "\$\$COPY (SELECT chr(233)) TO $file $options\$\$");
	is(sql($s, "SELECT encode(pg_read_binary_file($file), 'hex')"),
		$bytes, "COPY $options writes what a session would");
}

done_testing();
