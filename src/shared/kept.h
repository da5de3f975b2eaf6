/*-------------------------------------------------------------------------
 *
 * kept.h
 *	  Forgetting finished spawned jobs, and freeing their rows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_KEPT_H
#define AP_SHARED_KEPT_H

extern int64 ap_kept_share(void);
extern bool ap_kept_evict(int64 bytes, bool even_promised);
extern void ap_kept_collect(void);

#endif /* AP_SHARED_KEPT_H */
