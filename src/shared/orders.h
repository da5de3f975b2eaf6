/*-------------------------------------------------------------------------
 *
 * orders.h
 *	  Interrupting a running job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_ORDERS_H
#define AP_SHARED_ORDERS_H

#include "scheduler/records.h"

typedef enum ApOrder
{
	AP_ORDER_NONE, /* no job, or one that is past interrupting */
	AP_ORDER_RUN,
	AP_ORDER_CANCEL,
	AP_ORDER_TIME_OUT,
	AP_ORDER_EVICT /* it has no place under max_running; see waiting/sleep.c */
} ApOrder;

/* For any process */
extern void ap_order_cancel(ApPass *pass, ApJob *job);
extern bool ap_order_is_stopping(int proc);

/* For the launcher */
extern int64 ap_orders_enforce(void);

/* For the worker */
extern void ap_orders_listen(void);
extern void ap_order_begin(ApOrder order);
extern void ap_order_set_timeout(int64 timeout);
extern void ap_order_evict(void);
extern ApOrder ap_order_current(void);
extern void ap_order_obey(bool close);
extern ApOrder ap_order_withdraw(void);

#endif /* AP_SHARED_ORDERS_H */
