/*-------------------------------------------------------------------------
 *
 * keys.h
 *	  Serial keys and dedupe keys.
 *
 * The caller reduces a key, with its role, to a 128-bit digest.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_KEYS_H
#define AP_SCHEDULER_KEYS_H

#include "scheduler/records.h"

/* A transaction's match of a job, which cannot start before that ends */
typedef struct ApPin
{
	ApRef self;
	ApRef job;
	int32 proc;
	ApLink link;
} ApPin;

/* in serial_keys.c */
extern ApRef ap_serial_reserve(ApPass *pass, const ApJob *job, ApKey digest);
extern void ap_serial_unreserve(ApPass *pass, const ApJob *job, ApRef reserved);
extern void ap_serial_join(ApPass *pass, ApJob *job, ApKey digest, int64 turn);
extern int64 ap_serial_commit(ApPass *pass, ApJob *job);
extern void ap_serial_line_up(ApPass *pass, ApJob *job);
extern ApJob *ap_serial_blocker(const ApJob *job);
extern void ap_serial_started(ApJob *job);
extern void ap_serial_stopped(ApPass *pass, ApJob *job);
extern void ap_serial_leave(ApPass *pass, ApJob *job);
extern void ap_serial_move(ApPass *pass, ApJob *job, ApRef reserved);

/* in dedupe_keys.c */
extern void ap_dedupe_offer(ApPass *pass, ApJob *job, ApKey digest);
extern ApJob *ap_dedupe_match(ApDatabase *database, ApKey digest, int proc);
extern ApJob *ap_dedupe_rival(ApDatabase *database, ApKey digest, int proc);
extern void ap_dedupe_move(ApJob *job, ApKey digest);
extern void ap_dedupe_refile(ApJob *job);
extern void ap_dedupe_give_up(ApJob *job);
extern void ap_dedupe_destroy(ApPass *pass, ApJob *job);
extern bool ap_dedupe_holds_back(const ApJob *job);
extern ApList ap_dedupe_pins(const ApJob *job);
extern bool ap_dedupe_pinned_by(const ApJob *job, int proc);
extern ApPin *ap_dedupe_pin(ApPass *pass, ApJob *job, int proc);
extern void ap_dedupe_unpin(ApPass *pass, ApPin *pin);

#endif /* AP_SCHEDULER_KEYS_H */
