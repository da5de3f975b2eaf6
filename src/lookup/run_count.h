/*-------------------------------------------------------------------------
 *
 * run_count.h
 *	  Counting a run from the journal, and keeping it counted in memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_RUN_COUNT_H
#define AP_LOOKUP_RUN_COUNT_H

#include "journal/row.h"
#include "lookup/task.h"
#include "scheduler/run.h"

extern void ap_run_counts_add(ApRunCounts *counts, const ApRow *row,
							  ApTally tally, int64 finished_at);
extern ApRunCounts ap_run_count_pruned(const ApRunName *name);
extern bool ap_run_is_out_of_date(const ApRun *run);
extern bool ap_run_count(const ApRunName *name, ApRun *copy);
extern void ap_run_enroll(ApJob *job, const ApRow *row);
extern void ap_run_enroll_stand_in(ApJob *job);
extern void ap_runs_load(void);

#endif /* AP_LOOKUP_RUN_COUNT_H */
