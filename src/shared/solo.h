/*-------------------------------------------------------------------------
 *
 * solo.h
 *	  Running a job alone, to learn whether it is what crashes the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_SOLO_H
#define AP_SHARED_SOLO_H

extern void ap_solo_begin(int64 duration);
extern void ap_solo_give_way(void);
extern void ap_solo_end(void);

#endif /* AP_SHARED_SOLO_H */
