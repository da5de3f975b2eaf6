# A job gives what its command gives in a new session.  We run commands both
# ways, the jobs all in a pool of one worker, and in between change the catalogs,
# the role's rights and the settings, and run jobs that leave things behind.
#
# DIFFERENTIAL_SEED repeats a run, and DIFFERENTIAL_ROUNDS makes it longer.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use List::Util 'shuffle';
use Test::More;

my $seed = $ENV{DIFFERENTIAL_SEED} // int rand 2**31;
my $rounds = $ENV{DIFFERENTIAL_ROUNDS} // 1;

diag "DIFFERENTIAL_SEED=$seed";

# An ANALYZE would empty the cache of plans, and so hide a stale one.
my ($node, $admin) = job_node('main', conf => 'autovacuum = off');

# Starting a server draws a varying amount of random numbers.
srand $seed;

sql(
	$admin, q{
	SELECT create_pool('one', 1, 1);
	CREATE ROLE app LOGIN;
	CREATE ROLE reader;
	CREATE ROLE other;
	GRANT reader, other TO app;
	GRANT USAGE ON SCHEMA asyncpool TO app;
	CREATE SCHEMA front;
	CREATE SCHEMA private;
	GRANT USAGE ON SCHEMA front TO PUBLIC;
	GRANT USAGE ON SCHEMA private TO reader;

	CREATE TABLE t AS SELECT 1 AS a;
	CREATE TABLE rate AS SELECT 1 AS r;
	CREATE TABLE log (n integer, tag text DEFAULT 'first');
	CREATE TABLE owned AS SELECT generate_series(1, 4) AS n;
	ALTER TABLE owned ENABLE ROW LEVEL SECURITY;
	CREATE POLICY low ON owned USING (n < 2);
	CREATE POLICY high ON owned TO reader USING (n > 3);
	CREATE SEQUENCE counter;
	GRANT ALL ON t, rate, log, owned, counter TO PUBLIC;
	CREATE TYPE mood AS ENUM ('glad', 'sad');
	CREATE DOMAIN small AS integer;
	CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
	CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = simple);

	CREATE FUNCTION private.f() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
	CREATE FUNCTION via_private() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN private.f(); END';
	CREATE FUNCTION pick(bigint) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN 8; END';
	CREATE FUNCTION via_pick() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN pick(1); END';
	CREATE FUNCTION via_t() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT a FROM t); END';
	CREATE FUNCTION stamp() RETURNS timestamptz STABLE LANGUAGE sql AS $$ SELECT 'now'::timestamptz $$;
	CREATE FUNCTION stamps() RETURNS SETOF timestamptz STABLE LANGUAGE sql AS $$ SELECT 'now'::timestamptz FROM rate $$;
	CREATE FUNCTION wrapped() RETURNS timestamptz STABLE RETURN stamp();
	CREATE FUNCTION is_now(at timestamptz DEFAULT stamp()) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN at = now(); END';
	CREATE VIEW stamped AS SELECT stamp();
	CREATE FUNCTION mismarked() RETURNS integer IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT r FROM rate); END';
	CREATE FUNCTION literals() RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		RETURN concat_ws(' ', extract(epoch FROM timestamptz '2027-01-01 09:00'),
			extract(month FROM date '01/02/2027'), extract(epoch FROM interval '-1 2:00'),
			extract(epoch FROM timestamptz '2027-01-01 09:00 EST'),
			('{NULL}'::text[])[1] IS NULL, 1 = NULL, (1 / 3::float8)::text, 'a'::bytea::text);
	END $$;
	CREATE TABLE typed (c integer);
	CREATE TABLE front.typed (c numeric(5, 2));
	CREATE FUNCTION declared() RETURNS text LANGUAGE plpgsql AS
		'DECLARE c typed.c%TYPE := 1.234; m mood := ''sad''; BEGIN RETURN c; END';
	CREATE PROCEDURE report(n integer, OUT v text) LANGUAGE plpgsql AS 'BEGIN v := n || literals(); END'});

# The settings of the next command, in a new session or in a job.
my %settings;

# A change is a list of states.  Making it means going on to the next one, by
# running SQL as a superuser or by calling code.
sub setting
{
	my ($name, @values) = @_;

	return [
		(map { my $value = $_; sub { $settings{$name} = $value } } @values),
		sub { delete $settings{$name} }
	];
}

sub litter
{
	my ($command) = @_;

	return [ sub { as_jobs($command, 1) } ];
}

my %change = (
	shape => [ 'ALTER TABLE t ADD b integer DEFAULT 2', 'ALTER TABLE t DROP b' ],
	hide_table => [
		'CREATE TABLE front.t AS SELECT 3 AS a; GRANT ALL ON front.t TO PUBLIC',
		'DROP TABLE front.t'
	],
	overload => [
		'CREATE FUNCTION pick(integer) RETURNS text RETURN 4',
		'DROP FUNCTION pick(integer)'
	],
	default => [ map { "ALTER TABLE log ALTER tag SET DEFAULT '$_'" } qw(x y) ],
	retype => [ map { "ALTER TABLE typed ALTER c TYPE $_" } qw(numeric integer) ],
	new_type => [
		q{SELECT format('DROP TYPE mood; CREATE TYPE mood AS ENUM (%L, %L)', enum_first(NULL::mood), 'sad') \gexec}
	],
	data => ['UPDATE rate SET r = r + 1'],
	label => [
		q{ALTER TYPE mood RENAME VALUE 'glad' TO 'gone'},
		q{ALTER TYPE mood RENAME VALUE 'gone' TO 'glad'}
	],
	domain => [
		'ALTER DOMAIN small ADD CONSTRAINT c CHECK (VALUE < 2)',
		'ALTER DOMAIN small DROP CONSTRAINT c'
	],
	mapping => [
		map { "ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH $_" }
		  qw(stems english_stem)
	],
	stop_words => [
		map { "ALTER TEXT SEARCH DICTIONARY stems (stopwords $_)" } '= english', ''
	],
	membership => [ 'REVOKE reader FROM app', 'GRANT reader TO app' ],
	usage => [
		'REVOKE USAGE ON SCHEMA private FROM reader',
		'GRANT USAGE ON SCHEMA private TO reader'
	],
	bypass => [ map { "ALTER ROLE app $_" } qw(BYPASSRLS NOBYPASSRLS) ],
	role_default =>
	  [ q{ALTER ROLE app SET work_mem = '5MB'}, 'ALTER ROLE app RESET ALL' ],
	path => setting('search_path', 'front, public'),
	zone => setting('TimeZone', 'Asia/Tokyo', 'America/New_York'),
	dates => setting('DateStyle', 'ISO, DMY'),
	intervals => setting('IntervalStyle', 'sql_standard'),
	abbreviations => setting('timezone_abbreviations', 'Australia'),
	nulls => setting('array_nulls', 'off'),
	equals => setting('transform_null_equals', 'on'),
	digits => setting('extra_float_digits', '-5'),
	bytes => setting('bytea_output', 'escape'),
	planning => setting('plan_cache_mode', 'force_generic_plan'),
	set_zone => litter(q{SET TimeZone = 'Asia/Kolkata'; SELECT literals()}),
	local_zone =>
	  litter(q{SELECT set_config('TimeZone', 'Africa/Cairo', true), literals()}),
	set_path => litter('SET search_path = front, public; SELECT declared()'),
	set_role => litter('SET ROLE reader; SELECT via_private()'),
	temporary => litter('CREATE TEMP TABLE t AS SELECT 5 AS a; SELECT via_t()'),
	leftovers => litter(
		q{SET work_mem = '6MB'; PREPARE p AS SELECT; SELECT nextval('counter'), pg_advisory_lock(1);
		  COMMIT; SELECT 1 / 0}));

my @styles = qw(zone dates intervals abbreviations nulls equals digits bytes);

# Each command, and the changes that bear on it.  It returns one column "v".
my @commands = (
	[ 'SELECT t::text AS v FROM t', qw(shape path hide_table temporary) ],
	[ 'SELECT via_t() AS v', qw(path hide_table temporary) ],
	[ 'CREATE TEMP TABLE t AS SELECT 6 AS a; SELECT via_t() AS v', qw(shape) ],
	[ 'SELECT declared() AS v', qw(retype new_type path set_path) ],
	[ 'SET search_path = front, public; SELECT declared() AS v', qw(retype) ],
	[ 'SELECT pick($1) AS v', qw(overload planning) ],
	[ 'SELECT via_pick() AS v', qw(overload) ],
	[ 'SELECT private.f() AS v', qw(membership usage) ],
	[ 'SELECT via_private() AS v', qw(membership set_role usage) ],
	[ 'SET ROLE other; SELECT via_private() AS v', qw(set_role) ],
	[ 'SELECT sum(n) AS v FROM owned', qw(membership bypass) ],
	[ 'INSERT INTO log VALUES ($1) RETURNING n || tag AS v', qw(default) ],
	[ 'SELECT mismarked() + $1 AS v', qw(data planning) ],
	[ q{SELECT 'glad'::mood AS v}, qw(label new_type) ],
	[ q{SELECT '{5}'::small[]::text AS v}, qw(domain) ],
	[ q{SELECT to_tsvector('words', 'the cats') AS v}, qw(mapping stop_words) ],
	[ 'SELECT literals() AS v', @styles, qw(set_zone local_zone) ],
	[ 'CALL report($1, NULL)', @styles, qw(set_zone local_zone) ],
	[ q{SET TimeZone = 'Europe/Oslo'; SELECT literals() AS v}, qw(set_zone) ],
	[ q{SELECT concat(interval '-1 2:00', 'a'::bytea, 1 = NULL) AS v}, @styles ],
	[ q{SELECT current_setting('work_mem') AS v}, qw(role_default leftovers) ],
	[ 'SELECT lastval() AS v', qw(leftovers) ],
	[ 'EXECUTE p', qw(leftovers) ],
	map { [ "SELECT ($_)::text AS v", qw(planning) ] } 'stamp() = now()',
	'wrapped() = now()', 'is_now()', '(TABLE stamped) = now()',
	'(SELECT * FROM stamps()) = now()', q{('{now}'::timestamptz[])[1] = now()});

my $direct = session($node, user => 'app');
my $submitter = session($node, user => 'app');
my %state;
my @history;

sub pick
{
	my (@choices) = @_;

	return $choices[ rand @choices ];
}

sub make_change
{
	my ($name) = @_;
	my $step = $change{$name}[ $state{$name}++ % @{ $change{$name} } ];

	ref $step ? $step->() : sql($admin, $step);
	push @history, ref $step ? $name : $step;
	return;
}

sub in_new_session
{
	my ($command) = @_;

	sql($direct, join "\n", '\connect',
		map { "SELECT set_config('$_', '$settings{$_}', false);" } sort keys %settings);

	# psql sends statements that are joined by \; in one message.
	my $result = $direct->attempt($command =~ s/\$1/7/r =~ s/;/\\;/gr);

	return $result->{sqlstate} eq '00000' ? $result->{stdout} : $result->{sqlstate};
}

# The different answers of so many jobs.
sub as_jobs
{
	my ($command, $count) = @_;
	my $submit = pick(qw(schedule spawn));
	my $args = $command =~ /\$1/ ? 'args => 7,' : '';
	my $json = join ', ', map { qq("$_": "$settings{$_}") } sort keys %settings;
	my $ids = sql(
		$submitter, qq{
		SELECT array_agg($submit(@{[ literal($command) ]}, $args pool => 'one', settings => '{$json}'))
		FROM generate_series(1, $count)});

	sql($submitter, "SELECT wait('$ids'::bigint[], raise_error => false)");
	return sql(
		$submitter, qq{
		SELECT DISTINCT coalesce(error_code, result_json(id) -> 0 ->> 'v')
		FROM jobs WHERE id = ANY ('$ids')});
}

# The server settles on a generic plan at its sixth use.
sub compare
{
	my ($command) = @_;

	is(as_jobs($command, 8), in_new_session($command), $command)
	  or diag "DIFFERENTIAL_SEED=$seed, after:\n", join "\n",
	  grep { defined } @history[ -10 .. -1 ];
	return;
}

for my $entry (map { shuffle @commands } 1 .. $rounds)
{
	my ($command, @related) = @$entry;

	make_change(pick(sort keys %change));
	compare($command);
	for my $name (shuffle(@related), pick(@related))
	{
		make_change($name);
		compare($command);
	}
}

cmp_ok(
	sql($admin, q{SELECT workers_started FROM stat_pools WHERE pool = 'one'}),
	'<=',
	1 + ($state{role_default} // 0),
	'only a change to the role\'s defaults took a new worker');

done_testing();
