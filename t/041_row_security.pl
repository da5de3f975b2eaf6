# A policy that reads a setting which the job lacks raises an error that names
# the setting.  Other policies, and other settings, do not get in the way.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest ':all';
use AsyncpoolTest::Jobs ':all';
use Test::More;

my ($node, $admin) = job_node('main');

sql(
	$admin, q{
	SELECT create_pool('one', 1, 1);
	CREATE ROLE app LOGIN;
	CREATE ROLE stranger;
	GRANT USAGE ON SCHEMA asyncpool TO app;
	CREATE TABLE docs (tenant text, n integer);
	INSERT INTO docs VALUES ('acme'), ('acme'), ('other');
	ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON docs USING (true);

	CREATE FUNCTION in_sql() RETURNS text STABLE LANGUAGE sql
		AS $$ SELECT current_setting('request.jwt.claims', true) $$;
	CREATE FUNCTION in_body() RETURNS text STABLE
		RETURN current_setting('Request.JWT.Claims', true);
	CREATE FUNCTION "Nested"() RETURNS text STABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN public.IN_SQL(); END $$;
	CREATE VIEW me AS SELECT "Nested"() AS tenant;
	CREATE FUNCTION by_view() RETURNS text STABLE LANGUAGE sql AS 'TABLE me';
	CREATE FUNCTION by_suffix(suffix text) RETURNS text STABLE LANGUAGE sql
		AS $$ SELECT current_setting('request.jwt.' || suffix, true) $$;
	CREATE FUNCTION by_name(name text) RETURNS text STABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN current_setting(name, true); END $$;
	CREATE PROCEDURE touch() LANGUAGE plpgsql AS $$ BEGIN UPDATE docs SET n = 1; END $$;
	GRANT ALL ON docs, me TO app});

my $app = session($node, user => 'app');
my $one = "pool => 'one'";
my $update = 'UPDATE docs SET n = 1';
my $given = q{settings => '{"request.jwt.claims": "acme"}'};

sql(
	$app, q{
	SET request.jwt.claims = 'acme';
	SET request.path = '/';
	SET otel.traceparent = '00'});

sub policy
{
	my ($tenant) = @_;

	return sql($admin, "ALTER POLICY own ON docs USING (tenant = $tenant)");
}

sub inherit
{
	my ($list) = @_;

	return sql($app, "SET asyncpool.inherit_settings = '$list'");
}

# The number of rows that a job reaches, or its error code and hint.
sub run
{
	my ($command, @options) = @_;
	my $id = schedule($app, $command, $one, @options);

	outcome($app, $id);
	return job($app, $id, "concat_ws(' ', rows, error_code, error_hint)");
}

my $refused = qr/^42501 The policy reads "request\.jwt\.claims",/;

for my $tenant (
	q{current_setting('request.jwt.claims', true)},
	'in_sql()', 'in_body()', '"Nested"()', '(TABLE me)', 'by_view()',
	q{by_suffix('claims')}, q{by_name('request.jwt.claims')})
{
	policy($tenant);
	inherit('');
	like(
		run($update),
		qr/$refused.*lacks "otel\.traceparent", "request\.path"\.$/,
		"$tenant: the hint names what the policy reads, and the rest");
	inherit('-request.*, -otel.*');
	like(run($update), $refused, "$tenant: excluding it is no way out");
	is(run($update, $given), 2, "$tenant: giving it is");
}

policy('in_sql()');
inherit('request.jwt.claims');
is(run($update), 2, 'settings that no policy reads do not matter');
sql($admin,
	q{CREATE POLICY theirs ON docs TO stranger USING (tenant = current_setting('request.path'));
	  CREATE POLICY adding ON docs FOR INSERT WITH CHECK (tenant = current_setting('otel.traceparent'))}
);
inherit('-request.*, request.jwt.claims');
is(run($update), 2, 'nor do the policies for other roles and commands');
sql($admin, 'DROP POLICY theirs ON docs; DROP POLICY adding ON docs');

policy(q{by_name(reverse('smialc.twj.tseuqer'))});
inherit('');
like(
	run($update),
	qr/^42501 .*"otel\.traceparent", "request\.jwt\.claims", "request\.path"/,
	'where the name cannot be seen, every unlisted setting is suspect');
inherit('-*, request.jwt.claims');
is(run($update), 2, 'until it is listed');

# Plans that were made for a job that had the setting are not trusted.
policy('in_body()');
inherit('');
for my $command ($update, 'CALL touch()')
{
	run($command, $given) for 1 .. 3;
	like(run($command), $refused, "$command is checked on a warm worker");
	unlike(run("SET request.jwt.claims = 'acme'; $command"),
		qr/42501/, 'a job may set it by itself');
	like(run($command), $refused, 'which does nothing for the next');
}

# A job that spawns the command, and gives the number of rows that it reached.
sub parent_of
{
	my ($command) = @_;

	return 'SELECT generate_series(1, (result_json(spawn('
	  . literal($command)
	  . q{)) -> 0 ->> 'n')::integer) AS n ORDER BY 1 DESC};
}

my $count = 'SELECT count(*) AS n FROM docs';
for my $list ('', '-request.*')
{
	inherit($list);
	is(run(parent_of($count), $given), 2, 'a child gets what its parent was given');
	is(run(parent_of(parent_of($count)), $given), 2, 'and so does a grandchild');
	like(run(parent_of($count)), $refused, 'it lacks what its parent lacked');
}

# Version 1.0 stored one name, however many settings were withheld.
policy(q{'acme'});
sql($admin, q{SELECT stop('one')});
my $old = schedule($app, $update, $one);
sql($admin, "UPDATE asyncpool.job SET withheld = 'request.path' WHERE id = $old");
sql($admin, q{SELECT start('one')});
outcome($app, $old);
like(
	job($app, $old, 'error_code, error_hint'),
	qr/^42501\|.*"request\.path"/,
	'any policy stops such a job');

done_testing();
