# Intervals keep to the calendar, missed firings are made up in order, and an
# entry that version 1.0 stored fires as it did.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Clock;
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $s) = job_node('main', preload => 1);
my $clock = AsyncpoolTest::Clock->new;

# Restart the server at that time, and wait until no entry is due.
sub restart_at
{
	my ($time) = @_;
	my $epoch = sql($s, "SELECT extract(epoch FROM timestamptz '$time')");

	$node->stop;
	$clock->jump_to($epoch);
	$clock->start_node($node);
	$s = session($node);
	poll_sql($s, 'SELECT count(*) FROM cron_jobs WHERE next_run_at <= now()', 0);
	return sql($s, 'SELECT drain()');
}

# Entries are defined just after an hour begins, and so fire just after one.
sub next_firing
{
	my ($name) = @_;

	return sql(
		$s, qq{
		SELECT to_char(next_run_at AT TIME ZONE time_zone, 'DD Mon HH24"h"')
		FROM cron_jobs WHERE name = '$name'});
}

# Define an entry, and rewrite it as version 1.0 would have stored it.
sub store_as_before
{
	my ($name, $schedule, $zone) = @_;

	return sql(
		$s, qq{
		SELECT cron('$name', '1 month', 'SELECT 1');
		UPDATE cron_entry SET schedule = '$schedule', time_zone = '$zone', anchor_at = NULL
		WHERE name = '$name'});
}

my $define = q{
	SELECT cron('month', '1 month', 'SELECT 1', time_zone => 'America/New_York'),
		cron('day', '1 day', 'SELECT 1', time_zone => 'America/New_York')};

restart_at('2041-01-31 02:00-05');
sql($s, $define);
store_as_before('old month', '1 month', 'UTC');
store_as_before('old clock', '02:00', 'UTC');
store_as_before('old step', '*/90 * * * *', 'UTC');
store_as_before('old zone', '0 12 * * *', 'UTC+3');
is(next_firing('month'), '28 Feb 02h', 'a month from 31 January is the end of February');

restart_at('2041-02-28 07:30Z');
is(next_firing('month'), '31 Mar 02h', 'and the next ends March');
is(next_firing('day'), '01 Mar 02h', 'an outage does not move the time of day');
is(next_firing('old month'), '28 Mar 07h', 'an old entry counts from its last firing');
is(next_firing('old clock'), '28 Feb 09h', 'an old "02:00" is still two hours');
is(next_firing('old step'), '28 Feb 08h', 'an old "*/90" is still hourly');
is(sql($s, q{SELECT next_run_at = '2041-02-28 15:00Z' FROM cron_jobs WHERE name = 'old zone'}),
	't', 'an old "UTC+3" is still west of Greenwich');

like(
	$s->attempt(q{SELECT cron('old clock', '02:00', 'SELECT 2')})->{stderr},
	qr/^WARNING:  22023: schedule "02:00" is ambiguous/,
	'repeating an old definition draws a warning');
is(sqlstate($s, q{SELECT cron('old clock', '03:00', 'SELECT 2')}),
	'22023', 'changing it to another such is refused');
like(
	$s->attempt(q{SELECT cron('old step', '*/45 * * * *', 'SELECT 1')})->{stderr},
	qr{^NOTICE: .*"\*/45" .* even pace.*"every 45 minutes"}s,
	'a step that does not divide its field draws a notice');
sql($s, q{SELECT uncron(name) FROM cron_jobs WHERE name LIKE 'old %'});

# In New York, the hour from 02:00 is skipped on 10 March 2041.
restart_at('2041-03-09 12:00-05');
is(next_firing('day'), '10 Mar 03h', 'a time that is skipped comes an hour later');
sql($s, $define);
restart_at('2041-03-10 03:30-04');
is(next_firing('day'), '11 Mar 02h', 'for that day only, even if the definition is repeated');

sql(
	$s, q{
	SELECT uncron(name) FROM cron_jobs;
	SELECT alter_pool('default', 1, 1);
	SELECT cron(name, schedule, 'SELECT put($1)', name)
	FROM (VALUES ('report', '0 3 * * *'), ('extract', '0 1 * * *'), ('load', '0 2 * * *'),
				 ('check', '0 2 * * *')) v(name, schedule)});
restart_at('2041-03-11 04:00Z');
is(traces($s), 'extract load check report', 'missed firings are made up in the order in which they fell due');

# Pasted text is recognized in any encoding.
for my $case ([ WIN1252 => '\xA0', '\x96' ], [ SQL_ASCII => '\xC2\xA0', '\xE2\x80\x93' ])
{
	my ($encoding, $space, $dash) = @$case;

	sql($s, qq{CREATE DATABASE "$encoding" ENCODING '$encoding' TEMPLATE template0});
	is( sql(
			$node, qq{
			CREATE EXTENSION asyncpool;
			SELECT cron_next(E'0${space}22${dash}23 * * *', '2041-01-01 22:30Z') = '2041-01-01 23:00Z'},
			dbname => $encoding),
		't',
		"a no-break space and a dash in $encoding");
}

done_testing();
