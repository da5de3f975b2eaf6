/*-------------------------------------------------------------------------
 *
 * run_rows.h
 *	  Table run, which counts the jobs that have left the history.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_RUN_ROWS_H
#define AP_UPKEEP_RUN_ROWS_H

#include "journal/row.h"
#include "upkeep/resumable.h"
#include "utils/hsearch.h"

extern HTAB *ap_folds_create(void);
extern void ap_folds_add(HTAB *folds, const ApRow *row, const ApFinished *job);
extern void ap_folds_write(HTAB *folds);

extern bool ap_run_rows_need_sweeping(void);
extern bool ap_run_rows_sweep(ApPruning *pruning);

#endif /* AP_UPKEEP_RUN_ROWS_H */
