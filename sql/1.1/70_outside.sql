--
-- Work done outside the server.  src/api/submit_funcs.c lists the parameters of
-- enqueue() and expect().
--

-- These are read under the scheduler's lock, where nothing can be detoasted.
ALTER TABLE asyncpool.job ALTER handler SET STORAGE PLAIN, ALTER signal SET STORAGE PLAIN;

CREATE INDEX job_signal_idx ON asyncpool.job (signal COLLATE "C", id) WHERE signal IS NOT NULL;

CREATE FUNCTION asyncpool.enqueue(
	handler text, payload jsonb DEFAULT NULL, name text DEFAULT NULL,
	task text DEFAULT NULL, depends_on bigint[] DEFAULT NULL, run_if text DEFAULT NULL,
	priority integer DEFAULT NULL, pool text DEFAULT NULL, max_wait interval DEFAULT NULL,
	run_at timestamptz DEFAULT NULL, timeout interval DEFAULT NULL,
	max_attempts integer DEFAULT NULL, retry_delay interval DEFAULT NULL,
	settings jsonb DEFAULT NULL, notify text DEFAULT NULL, dedupe_key text DEFAULT NULL,
	serial_key text DEFAULT NULL, wait_for_children boolean DEFAULT NULL,
	total_timeout interval DEFAULT NULL, on_duplicate text DEFAULT NULL,
	idempotency_key text DEFAULT NULL, retry_on text[] DEFAULT NULL, meta jsonb DEFAULT NULL,
	group_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_enqueue' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.enqueue IS 'schedule a job that an application claims and performs';

CREATE FUNCTION asyncpool.expect(
	signal text, name text DEFAULT NULL, task text DEFAULT NULL,
	depends_on bigint[] DEFAULT NULL, run_if text DEFAULT NULL,
	priority integer DEFAULT NULL, pool text DEFAULT NULL, max_wait interval DEFAULT NULL,
	run_at timestamptz DEFAULT NULL, notify text DEFAULT NULL, serial_key text DEFAULT NULL,
	total_timeout interval DEFAULT NULL, idempotency_key text DEFAULT NULL,
	meta jsonb DEFAULT NULL,
	group_key text DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_expect' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.expect IS 'schedule a job that waits for a signal';

CREATE FUNCTION asyncpool.signal(name text, payload jsonb DEFAULT NULL)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_signal' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.signal IS 'end the jobs that expect a signal; false if it comes too late';

CREATE FUNCTION asyncpool.claim(handlers text[], max_jobs integer DEFAULT 1,
	lease interval DEFAULT '30s', pool text DEFAULT NULL)
	RETURNS TABLE (token bigint, id bigint, handler text, payload jsonb, attempt integer, meta jsonb)
	AS 'MODULE_PATHNAME', 'asyncpool_claim' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION asyncpool.claim IS 'take ready jobs of these handlers, for a lease';

CREATE PROCEDURE asyncpool.await_jobs(handlers text[], timeout interval DEFAULT NULL,
	pool text DEFAULT NULL)
	AS 'MODULE_PATHNAME', 'asyncpool_await_jobs' LANGUAGE C;
COMMENT ON PROCEDURE asyncpool.await_jobs IS 'sleeps until there may be a job to claim';

CREATE FUNCTION asyncpool.fail(token bigint, message text DEFAULT NULL, detail text DEFAULT NULL,
	retry boolean DEFAULT true)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_fail' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.fail IS 'end the attempt at a claimed job with an error';

-- Each of these takes one token or an array.  The form with text is the one
-- that a literal or a parameter of unknown type gets.

CREATE FUNCTION asyncpool.complete(tokens bigint[], results jsonb DEFAULT NULL,
	raise_error boolean DEFAULT true)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_complete' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.complete(bigint[], jsonb, boolean) IS
	'end claimed jobs ok, when this transaction commits';

CREATE FUNCTION asyncpool.complete(tokens bigint, results jsonb DEFAULT NULL,
	raise_error boolean DEFAULT true)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_complete' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.complete(bigint, jsonb, boolean) IS
	'end claimed jobs ok, when this transaction commits';

CREATE FUNCTION asyncpool.complete(tokens text, results jsonb DEFAULT NULL,
	raise_error boolean DEFAULT true)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_complete' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.complete(text, jsonb, boolean) IS
	'end claimed jobs ok, when this transaction commits';

CREATE FUNCTION asyncpool.renew(tokens bigint[], lease interval DEFAULT NULL)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_renew' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.renew(bigint[], interval) IS
	'prolong leases, and return the stale tokens';

CREATE FUNCTION asyncpool.renew(tokens bigint, lease interval DEFAULT NULL)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_renew' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.renew(bigint, interval) IS
	'prolong leases, and return the stale tokens';

CREATE FUNCTION asyncpool.renew(tokens text, lease interval DEFAULT NULL)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_renew' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.renew(text, interval) IS
	'prolong leases, and return the stale tokens';

CREATE FUNCTION asyncpool.release(tokens bigint[], run_at timestamptz DEFAULT NULL)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_release' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.release(bigint[], timestamptz) IS
	'give claimed jobs back, and return the stale tokens';

CREATE FUNCTION asyncpool.release(tokens bigint, run_at timestamptz DEFAULT NULL)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_release' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.release(bigint, timestamptz) IS
	'give claimed jobs back, and return the stale tokens';

CREATE FUNCTION asyncpool.release(tokens text, run_at timestamptz DEFAULT NULL)
	RETURNS bigint[] AS 'MODULE_PATHNAME', 'asyncpool_release' LANGUAGE C;
COMMENT ON FUNCTION asyncpool.release(text, timestamptz) IS
	'give claimed jobs back, and return the stale tokens';
