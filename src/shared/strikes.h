/*-------------------------------------------------------------------------
 *
 * strikes.h
 *	  Remembering which jobs have crashed the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_STRIKES_H
#define AP_SHARED_STRIKES_H

#define AP_MAX_STRIKES 3

extern int ap_strikes_count(void);

extern void ap_strikes_open(int proc, Oid database, Oid journal);
extern int ap_strikes_look_up(int64 id, int64 *solo);
extern void ap_strikes_note(int64 id);
extern void ap_strikes_forgive(int64 id);

#endif /* AP_SHARED_STRIKES_H */
