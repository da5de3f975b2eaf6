--
-- New columns and tables.  A null means the default, so a job pays only for what
-- it uses.
--

ALTER TABLE asyncpool.job
	ALTER command DROP NOT NULL,	-- null beside a handler or a signal
	ADD parent bigint,				-- the nearest ancestor that waits for it
	ADD wait_for_children boolean,
	ADD total_timeout interval,
	ADD logical_time timestamptz,
	ADD idempotency_key text,
	ADD retry_on text[],
	ADD meta jsonb,
	ADD graph_rows text[],			-- what a repeat of its graph returns
	ADD group_key text,
	ADD handler text,
	ADD signal text,
	ADD payload jsonb,
	ADD batches jsonb;				-- the table, key and sizes of a backfill

-- It is read under the scheduler's lock, where it could not be decompressed.
ALTER TABLE asyncpool.job ALTER group_key SET STORAGE PLAIN;

CREATE INDEX job_parent_idx ON asyncpool.job (parent, id) WHERE parent IS NOT NULL;
CREATE INDEX job_run_if_idx ON asyncpool.job (run_if, id) WHERE run_if IS NOT NULL;

-- Not unique, since a restore or a subscription may bring the same key again.
CREATE INDEX job_idempotency_key_idx ON asyncpool.job (idempotency_key COLLATE "C", owner oid_ops)
	WHERE idempotency_key IS NOT NULL;

ALTER TABLE asyncpool.job_state
	ADD waiting_since timestamptz,	-- when its own work committed, if it then waited
	ADD deadline_at timestamptz;	-- when its total_timeout passes

ALTER TABLE asyncpool.pool
	ADD yield_to_clients boolean,
	ADD run_while text,
	ADD run_while_owner asyncpool.role_ref;

ALTER TABLE asyncpool.cron_entry
	ADD last_run bigint,			-- whose counts in table run outlive the history
	ADD last_error text,
	ADD last_is_rerun boolean;		-- if so, it holds up no firing

CREATE INDEX cron_entry_due_idx ON asyncpool.cron_entry (next_run_at) WHERE next_run_at IS NOT NULL;

CREATE TABLE asyncpool.run (
	id				bigint PRIMARY KEY,	-- as arbitrary as a cron entry's
	task			text COLLATE "C" NOT NULL,
	owner			asyncpool.role_ref NOT NULL,
	run				bigint NOT NULL,
	logical_time	timestamptz,
	submitted_at	timestamptz NOT NULL,
	finished_at		timestamptz NOT NULL,
	succeeded		bigint NOT NULL,
	failed			bigint NOT NULL,
	canceled		bigint NOT NULL,
	skipped			bigint NOT NULL,
	origin			bigint
) USING heap;
COMMENT ON TABLE asyncpool.run IS 'internal: counts of the jobs that have left the history, by run';

CREATE INDEX run_task_idx ON asyncpool.run (task, owner oid_ops, run);

CREATE TABLE asyncpool.job_attempt (
	id				bigint PRIMARY KEY,	-- as arbitrary as a cron entry's
	job_id			bigint NOT NULL,
	number			bigint NOT NULL,	-- goes on counting through retry()
	status			"char" NOT NULL,
	started_at		timestamptz,
	finished_at		timestamptz,
	error_code		text,
	error_message	text,
	error_detail	text,
	messages		jsonb
) USING heap WITH (autovacuum_vacuum_cost_delay = 0);
COMMENT ON TABLE asyncpool.job_attempt IS 'internal: attempts that failed or raised messages';

CREATE INDEX job_attempt_job_idx ON asyncpool.job_attempt (job_id, number);

CREATE TABLE asyncpool.pool_limit (
	id				bigint PRIMARY KEY,	-- a hash of what it limits
	pool			text COLLATE "C" NOT NULL,
	by_role			boolean NOT NULL,
	group_key		text COLLATE "C",	-- both null: the default for each
	role			asyncpool.role_ref,
	max_running		integer,
	max_queued		integer,
	rate_limit		double precision,
	max_priority	integer
) USING heap;
COMMENT ON TABLE asyncpool.pool_limit IS 'internal: limits on the groups and roles of a pool';
