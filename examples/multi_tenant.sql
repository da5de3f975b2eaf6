-- Background jobs for an application that serves many tenants as one role, and
-- tells row security which tenant it is serving in the setting app.tenant.
--
--   Run:       psql -f examples/multi_tenant.sql   (as a superuser, for the role)
--   Clean up:  DROP SCHEMA example_tenants CASCADE;
--              DROP OWNED BY example_app;
--              DROP ROLE example_app;

\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_tenants;
SET search_path = example_tenants;

-- Jobs run in sessions of the role that submits them, which needs LOGIN before
-- PostgreSQL 17.
CREATE ROLE example_app LOGIN;
GRANT USAGE ON SCHEMA asyncpool, example_tenants TO example_app;

CREATE FUNCTION current_tenant() RETURNS text LANGUAGE sql STABLE
  RETURN nullif(current_setting('app.tenant', true), '');

CREATE TABLE invoices (tenant text NOT NULL, amount numeric, reminders integer DEFAULT 0);
ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON invoices USING (tenant = current_tenant());
GRANT SELECT, UPDATE ON invoices TO example_app;

--
-- The recipe
--

-- Custom settings can hold secrets, so a job gets only those it is given.  This
-- gives it the tenant, and files it under the tenant's own task and group, so
-- that tenants take turns.  It is not SECURITY DEFINER: the job would then run
-- as the owner, past the policy.
--
-- To carry the setting without a wrapper:
--   ALTER ROLE example_app SET asyncpool.inherit_settings = 'app.tenant';
CREATE FUNCTION enqueue(command text, args jsonb DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  tenant text := example_tenants.current_tenant();
BEGIN
  IF tenant IS NULL THEN
    RAISE 'app.tenant is not set';
  END IF;
  RETURN asyncpool.schedule(command, args_json => args, task => 'tenant ' || tenant,
                            group_key => tenant,
                            settings => jsonb_build_object('app.tenant', tenant));
END
$$;

-- What to show a tenant.  Like the policy, this guards against the
-- application's mistakes: the role itself can see all of its jobs.
CREATE VIEW tenant_jobs AS
  SELECT id, command, status, rows, error_message
  FROM asyncpool.jobs WHERE task = 'tenant ' || current_tenant();
GRANT SELECT ON tenant_jobs TO example_app;

--
-- Trying it
--

INSERT INTO invoices VALUES ('acme', 100), ('acme', 250), ('acme', 5), ('globex', 900);
SET ROLE example_app;

-- The same command reaches different rows for each tenant.
SET app.tenant = 'acme';
SELECT enqueue('UPDATE invoices SET reminders = reminders + 1 WHERE amount > $1', '[50]') AS job \gset
CALL asyncpool.watch(:job);
TABLE tenant_jobs;

SET app.tenant = 'globex';
SELECT enqueue('SELECT sum(amount) AS due FROM invoices') AS job \gset
SELECT asyncpool.result_json(:job);
TABLE tenant_jobs;

-- A job that goes around the wrapper does not quietly match no rows: it fails,
-- and the hint names the setting that it lacked.
SELECT asyncpool.schedule('UPDATE invoices SET reminders = 0', name => 'no tenant') AS job \gset
CALL asyncpool.watch(:job, raise_error => false);
SELECT status, error_message, error_hint FROM asyncpool.jobs WHERE id = :job \gx

RESET ROLE;
SELECT * FROM invoices ORDER BY tenant, amount;
