/*-------------------------------------------------------------------------
 *
 * handover.h
 *	  Having the launcher finish what a stranded process cannot.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_HANDOVER_H
#define AP_SHARED_HANDOVER_H

typedef enum ApHandoverKind
{
	AP_HANDOVER_ACTIONS, /* the log of a transaction that has ended */
	AP_HANDOVER_WORKER	 /* the exit of a worker or a maintainer */
} ApHandoverKind;

/* A message is sent as several of these, and arrives in one piece. */
typedef struct ApSpan
{
	const void *data;
	Size size;
} ApSpan;

typedef void (*ApHandoverExecutor)(ApHandoverKind kind, const char *message);

/* For any process */
extern bool ap_try_or_strand(void (*step)(void *arg), void *arg);
extern void ap_handover_send(ApHandoverKind kind, const ApSpan *spans,
							 int count);

/* For the launcher */
extern void ap_handover_init(void);
extern void ap_handover_serve(ApHandoverExecutor execute);

#endif /* AP_SHARED_HANDOVER_H */
