/*-------------------------------------------------------------------------
 *
 * origin.h
 *	  Telling a database from its copies.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_ORIGIN_H
#define AP_JOURNAL_ORIGIN_H

extern bool ap_origin_read(Oid seed, int64 *origin);
extern void ap_origin_note_cluster(Oid seed);
extern bool ap_server_is_becoming_a_subscriber(void);

#endif /* AP_JOURNAL_ORIGIN_H */
