/*-------------------------------------------------------------------------
 *
 * reassign.h
 *	  Handing one role's jobs to another.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_REASSIGN_H
#define AP_OPERATIONS_REASSIGN_H

extern int ap_reassign_jobs(Oid owner, Oid heir);

#endif /* AP_OPERATIONS_REASSIGN_H */
