/*-------------------------------------------------------------------------
 *
 * wal_watch.h
 *	  Waking the WAL writer while a batch writes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_WAL_WATCH_H
#define AP_BATCHES_WAL_WATCH_H

extern void ap_wal_watch_batch(void);

#endif /* AP_BATCHES_WAL_WATCH_H */
