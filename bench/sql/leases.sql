-- The usual table queue for outside workers: one transaction leases jobs, and
-- another deletes them.

CREATE TABLE leased (
	id			bigserial PRIMARY KEY,
	payload		jsonb,
	attempt		integer NOT NULL DEFAULT 0,
	lease_until	timestamptz NOT NULL DEFAULT '-infinity'
);
