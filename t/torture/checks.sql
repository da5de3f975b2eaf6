-- Compares what the torture test's clients asked for, what the jobs did, and
-- what asyncpool says of them.  Leaves one row in "verdict" for each rule, with
-- the jobs that break it.

SET work_mem = '256MB';
ANALYZE plan, effect, command, request;

CREATE TEMPORARY TABLE edge AS SELECT job, unnest(parents) AS parent FROM plan;
CREATE INDEX ON edge (parent);
ANALYZE edge;

-- A retry, of a job or of anything above it, gives the job a second history, and
-- excuses it from the rules that assume there is only one.
CREATE TEMPORARY TABLE retried AS
WITH RECURSIVE reached AS (
	SELECT job FROM command WHERE verb = 'retry' AND result > 0
	UNION
	SELECT e.job FROM reached r JOIN edge e ON e.parent = r.job)
SELECT job FROM reached;

CREATE TEMPORARY TABLE listed AS
SELECT id AS job, status, attempts, error_code FROM asyncpool.jobs
WHERE coalesce(task, '') NOT IN ('spawned', 'family', 'outside', 'tenants');
ANALYZE retried, listed;

CREATE TEMPORARY TABLE outcome AS
SELECT p.*, coalesce(l.status, 'unknown') AS status, l.attempts, l.error_code,
	coalesce(e.runs, 0) AS runs, r.job IS NOT NULL AS retried
FROM plan p
LEFT JOIN listed l USING (job)
LEFT JOIN (SELECT job, count(*) AS runs FROM effect GROUP BY job) e USING (job)
LEFT JOIN retried r USING (job);
ANALYZE outcome;

CREATE TEMPORARY TABLE lineage AS
SELECT e.job, p.job AS parent, p.status, p.runs, p.retried
FROM edge e JOIN outcome p ON p.job = e.parent;
ANALYZE lineage;

CREATE TEMPORARY TABLE relative AS
SELECT id AS job, j.status, j.error_code, j.submitted_at, j.finished_at, j.total_timeout,
	j.parent, k.parent AS expected_parent, k.job IS NOT NULL AS expected,
	(SELECT count(*) FROM deed WHERE job = id) AS runs
FROM asyncpool.jobs j LEFT JOIN kin k ON k.job = j.id
WHERE task = 'family';
ANALYZE relative;

CREATE TEMPORARY TABLE errand_outcome AS
SELECT id AS job, j.status, j.error_code, j.signal, (SELECT count(*) FROM receipt WHERE job = id) AS receipts
FROM asyncpool.jobs j WHERE task = 'outside';

CREATE TEMPORARY TABLE verdict (number serial, rule text, offenders bigint[]);

INSERT INTO verdict (rule, offenders) VALUES
('every acknowledged step has all its jobs', ARRAY(
	SELECT step FROM acknowledged a
	LEFT JOIN (SELECT step, count(*) FROM plan GROUP BY step) p USING (step)
	WHERE p.count IS DISTINCT FROM a.jobs)),

('no job is lost, and every removed one is gone', ARRAY(
	SELECT job FROM outcome
	WHERE (status = 'unknown') <> (job IN (
		SELECT job FROM command WHERE verb = 'remove' AND ended IS NOT NULL)))),

('no job is left unfinished', ARRAY(
	SELECT job FROM outcome WHERE status IN ('blocked', 'delayed', 'ready', 'running'))),

('no job that was rolled back exists or has run', ARRAY(
	(SELECT job FROM listed UNION SELECT job FROM effect) EXCEPT SELECT job FROM plan)),

('no job ran twice, unless a retry reset it', ARRAY(
	SELECT job FROM outcome WHERE runs > 1 AND NOT (retried AND run_if <> 'ok'))),

('a family has just the jobs that were committed, each under its parent', ARRAY(
	SELECT job FROM relative WHERE NOT expected OR parent IS DISTINCT FROM expected_parent
	UNION ALL (SELECT job FROM kin EXCEPT SELECT job FROM relative))),

('no parent is left waiting, nor any child unfinished', ARRAY(
	SELECT job FROM relative WHERE finished_at IS NULL)),

('no parent or child ran twice, or is ok without having run', ARRAY(
	SELECT job FROM relative WHERE runs > 1 OR (status = 'ok' AND runs = 0))),

('a parent is ok only after all its children are', ARRAY(
	SELECT p.job FROM relative p JOIN relative c ON c.parent = p.job
	WHERE p.status = 'ok' AND (c.status <> 'ok' OR c.finished_at > p.finished_at))),

('a parent that has done its work fails only for a child, or its deadline', ARRAY(
	SELECT job FROM relative WHERE status = 'failed' AND runs > 0 AND total_timeout IS NULL
	EXCEPT SELECT parent FROM relative WHERE status IN ('failed', 'canceled'))),

('a dependent of a parent sees the work of all its descendants', ARRAY(
	SELECT job FROM deed WHERE missing > 0)),

('no job times out before its deadline', ARRAY(
	SELECT job FROM relative
	WHERE error_code = 'AP003' AND runs = 0
		AND (finished_at >= submitted_at + total_timeout) IS NOT TRUE)),

('there are just the handler and signal jobs that were committed', ARRAY(
	SELECT job FROM errand e FULL JOIN errand_outcome o USING (job)
	WHERE e.job IS NULL OR o.job IS NULL)),

('a handler job is ok if and only if its completing transaction wrote, once', ARRAY(
	SELECT job FROM errand_outcome WHERE signal IS NULL AND receipts <> (status = 'ok')::integer)),

('no handler job ran before its dependency', ARRAY(
	SELECT job FROM receipt WHERE too_early)),

('a signal job is ok only by a signal, and at most one is accepted', ARRAY(
	SELECT job FROM errand_outcome
	WHERE signal IS NOT NULL AND (receipts > 1 OR (status = 'ok' AND receipts = 0)))),

('a signal and a deadline have one winner', ARRAY(
	SELECT job FROM errand_outcome JOIN errand USING (job)
	WHERE after IS NULL AND error_code = 'AP003' AND receipts > 0)),

('no spawned job, nor a committed first half, ran twice', ARRAY(
	SELECT job FROM at_most_once GROUP BY job HAVING count(*) > 1
	EXCEPT SELECT job FROM retried)),

('a job is ok if and only if it had its effect', ARRAY(
	SELECT job FROM outcome WHERE status <> 'unknown' AND (status = 'ok') <> (runs > 0)
		AND NOT (runs > 0 AND retried AND run_if <> 'ok'))),

('a job runs as its owner, with its own arguments', ARRAY(
	SELECT job FROM effect e JOIN plan p USING (job)
	WHERE e.who <> p.owner OR e.step <> p.step)),

('a run that wait() reported is never undone', ARRAY(
	SELECT job FROM (SELECT job, stamp FROM awaited EXCEPT SELECT job, stamp FROM effect) lost
	EXCEPT SELECT job FROM retried)),

('no job ran before its dependencies', ARRAY(
	SELECT DISTINCT job FROM effect e JOIN plan p USING (job) JOIN lineage l USING (job)
	WHERE l.parent <> ALL (e.parents_seen)
		AND (p.run_if = 'ok' OR (l.runs > 0 AND NOT l.retried)))),

('a job for failures runs only after one', ARRAY(
	SELECT job FROM outcome WHERE run_if = 'failed' AND runs > 0
	EXCEPT SELECT job FROM lineage WHERE retried OR status IN ('failed', 'canceled', 'unknown'))),

('a job fails only by its own fault, or if it is cut off for good', ARRAY(
	SELECT job FROM outcome
	WHERE status = 'failed' AND (kind, error_code) NOT IN (
		('flaky', 'TT001'), ('flaky', 'AP002'), ('halves', 'AP002')))),

('a job is canceled only on request or for a dependency, until it is retried', ARRAY(
	SELECT job FROM outcome WHERE status = 'canceled'
	EXCEPT
	SELECT job FROM command c
	WHERE verb <> 'retry' AND NOT EXISTS (
		SELECT FROM command r
		WHERE r.job = c.job AND r.verb = 'retry' AND r.result > 0 AND r.began > c.ended)
	EXCEPT
	SELECT job FROM lineage l JOIN plan p USING (job)
	WHERE p.run_if = 'ok' AND (l.retried OR (l.runs = 0 AND l.status <> 'skipped')))),

('a job that cancel() counted never has an effect', ARRAY(
	SELECT job FROM command JOIN outcome USING (job)
	WHERE verb = 'cancel' AND result > 0 AND runs > 0 AND NOT retried)),

('a job is skipped only if nothing failed, or for a dependency', ARRAY(
	SELECT job FROM outcome o LEFT JOIN lineage l USING (job)
	WHERE o.status = 'skipped'
	GROUP BY job, o.run_if
	HAVING NOT coalesce(bool_or(l.retried OR l.status = 'unknown') OR CASE o.run_if
		WHEN 'ok' THEN bool_or(l.status = 'skipped')
		WHEN 'failed' THEN bool_and(l.status IN ('ok', 'skipped'))
		END, false))),

('jobs with one serial_key never overlap', ARRAY(
	SELECT max(job) FROM effect WHERE serial_key IS NOT NULL
	GROUP BY serial_key, turn HAVING count(*) > 1)),

('and run in the order in which a client committed them', ARRAY(
	SELECT job FROM (
		SELECT job, turn,
			lag(turn) OVER (PARTITION BY o.serial_key, client ORDER BY o.step, position) AS previous
		FROM outcome o JOIN effect USING (job)
		WHERE o.serial_key IS NOT NULL AND attempts = 1 AND NOT retried) sequence
	WHERE turn < previous)),

('the view tasks counts each run as the view jobs does', ARRAY(
	SELECT run FROM (SELECT * FROM asyncpool.tasks WHERE task <> 'spawned') t
	FULL JOIN (
		SELECT task, owner, run, count(*) AS jobs,
			count(*) FILTER (WHERE status = 'ok') AS succeeded,
			count(*) FILTER (WHERE status = 'failed') AS failed,
			count(*) FILTER (WHERE status = 'canceled') AS canceled
		FROM asyncpool.jobs WHERE task <> 'spawned' GROUP BY task, owner, run) j
		USING (task, owner, run)
	WHERE (t.jobs, t.succeeded, t.failed, t.canceled)
		IS DISTINCT FROM (j.jobs, j.succeeded, j.failed, j.canceled))),

('no group runs more jobs at once than its limit', ARRAY(
	SELECT job FROM visit WHERE crowded)),

('an idempotency_key has one job, unless that was removed', ARRAY(
	SELECT max(job) FROM keyed JOIN listed USING (job)
	GROUP BY owner, key HAVING count(DISTINCT job) > 1)),

('a job sees the changes of every caller whose dedupe_key it matched', ARRAY(
	SELECT job FROM effect JOIN (SELECT job, count(*) FROM request GROUP BY job) r USING (job)
	WHERE requests_seen IS DISTINCT FROM r.count));
