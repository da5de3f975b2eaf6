/*-------------------------------------------------------------------------
 *
 * remote.h
 *	  Telling whether a transaction may involve other servers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_REMOTE_H
#define AP_COMMIT_REMOTE_H

extern bool ap_may_involve_other_servers(void);

#endif /* AP_COMMIT_REMOTE_H */
