# Indirect ways of getting another role's rights, none of which works.

use strict;
use warnings FATAL => 'all';

use AsyncpoolTest qw(:all);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('escalation');
my @app = (user => 'app');

sql($node, q{
	SELECT asyncpool.alter_pool('default', max_workers => 1);
	CREATE ROLE app LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO PUBLIC;
	GRANT CREATE ON SCHEMA public TO app;
});

my $id = sql($node, q{
	CREATE TYPE mood AS ENUM ('calm');
	CREATE FUNCTION reader(mood) RETURNS json RETURN to_json(current_user::text);
	CREATE CAST (mood AS json) WITH FUNCTION reader(mood);
	CREATE DOMAIN guarded AS int CHECK (current_user = 'app');
	SELECT asyncpool.spawn($$SELECT 'calm'::mood AS m, ARRAY[1::guarded] AS g$$);
}, @app);
is( sql($node, "SELECT asyncpool.result_json($id)"),
	'[{"g": [1], "m": "app"}]',
	"a result's casts and checks run as the job's owner, not as the reader");

sql($node, 'CREATE ROLE loader LOGIN IN ROLE pg_write_all_data');
for my $table (qw(job job_state pool cron_entry))
{
	is(sqlstate($node, "DELETE FROM asyncpool.$table", user => 'loader'),
		'42501', "pg_write_all_data cannot write $table");
}

my $become = q{SELECT asyncpool.wait(asyncpool.spawn(
	'SET SESSION AUTHORIZATION app'))};
sql($node, 'CREATE ROLE boss LOGIN SUPERUSER');
is(sqlstate($node, $become, user => 'boss'), '00000', 'a superuser may');
sql($node, 'ALTER ROLE boss NOSUPERUSER');
is(sqlstate($node, $become, user => 'boss'),
	'42501', 'a warm worker does not keep a demoted superuser one');

sql($node, q{
	CREATE FUNCTION conflict_rule() RETURNS jsonb SECURITY DEFINER
	SET search_path = pg_catalog, pg_temp
	RETURN asyncpool.result_json(asyncpool.spawn(
		'DO $$BEGIN END$$; SHOW plpgsql.variable_conflict'));
});
is( sql($node, q{
		SET plpgsql.variable_conflict = use_column;
		SET asyncpool.inherit_settings = 'plpgsql.*';
		SELECT conflict_rule() -> 0 ->> 'plpgsql.variable_conflict';
	}, @app),
	'error',
	"a definer's job does not take a privileged setting from its caller");

is( sqlstate($node, <<'SQL', @app), '0A000', 'COPY cannot hide in a literal');
SELECT asyncpool.wait(asyncpool.spawn(
	$$SELECT '\''; COPY (SELECT 1) TO STDOUT; --'$$,
	settings => '{"standard_conforming_strings": "off"}'));
SQL

sql($node, q{
	CREATE ROLE audited LOGIN;
	ALTER ROLE audited SET session_preload_libraries = 'plpgsql';
	ALTER ROLE audited SET log_statement = 'all';
});
is( sql($node, q{SELECT asyncpool.result_json(asyncpool.spawn(
		$$SHOW plpgsql.check_asserts$$))}, user => 'audited'),
	'[{"plpgsql.check_asserts": "on"}]',
	'a worker loads session_preload_libraries');
like(slurp_file($node->logfile), qr/statement: SHOW plpgsql/,
	'and obeys log_statement');

sql($node, 'CREATE DATABASE planted OWNER app');
sql($node, 'CREATE SCHEMA asyncpool', @app, dbname => 'planted');
is(sqlstate($node, 'CREATE EXTENSION asyncpool', dbname => 'planted'),
	'42501', "the extension is not installed in another role's schema");

is( sql($node, q{
		DROP SCHEMA asyncpool;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO app;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app;
		CREATE EXTENSION asyncpool;
		SELECT has_function_privilege('app', 'asyncpool.adopt()', 'EXECUTE'),
			has_table_privilege('app', 'asyncpool.job', 'SELECT');
	}, dbname => 'planted'),
	'f|f',
	'default privileges open neither the journal nor administration');

done_testing();
