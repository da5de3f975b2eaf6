/*-------------------------------------------------------------------------
 *
 * tally.c
 *	  Counting an attempt in the statistics of its kind of job.
 *
 * This is done in two steps, so that the lock is not taken for it, and nothing
 * is allocated or hashed under the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commit/tally.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "scheduler/outside.h"

/*
 * Finds the kind of an attempt's job: the start of its name, or else of its
 * command.  It is empty if the row has not been read, or has a handler.  The
 * caller must not hold the lock.
 */
void
ap_tally_name(const ApAttempt *attempt, ApKindName *name)
{
	const ApRow *row = &attempt->row;
	int column = ap_row_has(row, JOB_NAME) ? JOB_NAME : JOB_COMMAND;
	text *whole;

	name->length = 0;
	if (attempt->job->outside || !attempt->has_row || !ap_row_has(row, column))
		return;

	whole = DatumGetTextPP(row->values[column]);
	name->length = (int) VARSIZE_ANY_EXHDR(whole);
	if (name->length > AP_KIND_SIZE)
		name->length =
			pg_mbcliplen(VARDATA_ANY(whole), name->length, AP_KIND_SIZE);
	memcpy(name->text, VARDATA_ANY(whole), name->length);
	name->hash = hash_bytes((unsigned char *) name->text, name->length);
}

static inline void
add_times(ApKindCounters *counters, int64 queue_time, int64 exec_time)
{
	counters->queue_time += Max(queue_time, 0);
	counters->exec_time += exec_time;
	counters->max_exec_time = Max(counters->max_exec_time, exec_time);
}

/*
 * Counts an attempt whose outcome has committed and is about to be published.
 * "name" is from ap_tally_name().  The caller holds the lock.
 */
void
ap_tally(const ApPass *pass, const ApAttempt *attempt, const ApKindName *name)
{
	const ApJob *job = attempt->job;
	const ApWorker *worker = ap_at(job->worker);
	ApJobState state = attempt->ending.state;
	ApKindCounters *counters;

	Assert(ap_lock_is_held());
	if (ap_job_handler(job))
		ap_tally_claim(pass, job, state);
	if (name->length == 0)
		return;

	counters = ap_kind_counters(&ap_shared->kinds, job, name, pass->now);
	counters->succeeded += state == AP_JOB_OK || state == AP_JOB_WAITING;
	counters->failed += state == AP_JOB_FAILED;
	counters->retried += state == AP_JOB_DELAYED && !attempt->ending.snoozed;

	/* Nobody timed an attempt that was cut off. */
	if (attempt->started_at != 0)
		add_times(counters, attempt->started_at - job->changed_at,
				  pass->tick - worker->job_started_tick);
}

/*
 * Counts an attempt at a job with a handler, whose name is the job's kind.  The
 * attempt leaves the job in the given state.  The caller holds the lock.
 */
void
ap_tally_claim(const ApPass *pass, const ApJob *job, ApJobState state)
{
	const ApHandler *handler = ap_job_handler(job);
	int64 started_at = ap_job_outside(job)->started_at;
	ApKindCounters *counters;
	ApKindName name;

	StaticAssertStmt(AP_HANDLER_SIZE <= AP_KIND_SIZE,
					 "handler is too long for a kind");
	name.hash =
		hash_bytes((const unsigned char *) handler->name, handler->length);
	name.length = handler->length;
	memcpy(name.text, handler->name, handler->length);

	counters = ap_kind_counters(&ap_shared->kinds, job, &name, pass->now);
	counters->succeeded += state == AP_JOB_OK;
	counters->failed += state == AP_JOB_FAILED;
	counters->retried += state == AP_JOB_DELAYED;
	add_times(counters, started_at - job->changed_at,
			  Max(pass->now - started_at, 0));
}
