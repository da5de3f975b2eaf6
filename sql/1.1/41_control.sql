--
-- Waiting and controlling.  asyncpool--1.0.sql generates these in a DO block,
-- and they are written out so that they can be found.
--

CREATE OR REPLACE FUNCTION asyncpool.wait(ids bigint,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_wait' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait(ids bigint[],
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_wait' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait(ids text,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	RETURNS boolean AS 'MODULE_PATHNAME', 'asyncpool_wait' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.wait_any(ids bigint,
	timeout interval DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_wait_any' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait_any(ids bigint[],
	timeout interval DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_wait_any' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.wait_any(ids text,
	timeout interval DEFAULT NULL)
	RETURNS bigint AS 'MODULE_PATHNAME', 'asyncpool_wait_any' LANGUAGE C;

CREATE OR REPLACE PROCEDURE asyncpool.watch(ids bigint,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	AS 'MODULE_PATHNAME', 'asyncpool_watch' LANGUAGE C;
CREATE OR REPLACE PROCEDURE asyncpool.watch(ids bigint[],
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	AS 'MODULE_PATHNAME', 'asyncpool_watch' LANGUAGE C;
CREATE OR REPLACE PROCEDURE asyncpool.watch(ids text,
	timeout interval DEFAULT NULL, raise_error boolean DEFAULT true)
	AS 'MODULE_PATHNAME', 'asyncpool_watch' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.prioritize(ids bigint, priority integer)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_prioritize' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.prioritize(ids bigint[], priority integer)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_prioritize' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.prioritize(ids text, priority integer)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_prioritize' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.cancel(ids bigint)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.cancel(ids bigint[])
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.cancel(ids text)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_cancel' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.remove(ids bigint)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_remove' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.remove(ids bigint[])
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_remove' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.remove(ids text)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_remove' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.retry(ids bigint)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_retry' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.retry(ids bigint[])
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_retry' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.retry(ids text)
	RETURNS integer AS 'MODULE_PATHNAME', 'asyncpool_retry' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.detach(ids bigint)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_detach' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.detach(ids bigint[])
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_detach' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.detach(ids text)
	RETURNS void AS 'MODULE_PATHNAME', 'asyncpool_detach' LANGUAGE C;

CREATE OR REPLACE FUNCTION asyncpool.graph(ids bigint, format text DEFAULT 'text')
	RETURNS text AS 'MODULE_PATHNAME', 'asyncpool_graph' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.graph(ids bigint[], format text DEFAULT 'text')
	RETURNS text AS 'MODULE_PATHNAME', 'asyncpool_graph' LANGUAGE C;
CREATE OR REPLACE FUNCTION asyncpool.graph(ids text, format text DEFAULT 'text')
	RETURNS text AS 'MODULE_PATHNAME', 'asyncpool_graph' LANGUAGE C;
