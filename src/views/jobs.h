/*-------------------------------------------------------------------------
 *
 * jobs.h
 *	  One job's row of the view jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VIEWS_JOBS_H
#define AP_VIEWS_JOBS_H

#include "lookup/lookup.h"
#include "views/output.h"

/* Columns that take work, and are null unless they are asked for */
#define AP_SHOW_ARGS 0x01
#define AP_SHOW_SETTINGS 0x02

extern void ap_hide_private_columns(ApRow *row);
extern void ap_put_arguments(ApOutput *out, const ApRow *row);
extern void ap_put_job(ApOutput *out, ApJobInfo *info, int shown);

#endif /* AP_VIEWS_JOBS_H */
