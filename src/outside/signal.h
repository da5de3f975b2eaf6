/*-------------------------------------------------------------------------
 *
 * signal.h
 *	  Sending a signal to the jobs that expect it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OUTSIDE_SIGNAL_H
#define AP_OUTSIDE_SIGNAL_H

#include "utils/jsonb.h"

extern bool ap_signal(const char *name, Jsonb *payload);

#endif /* AP_OUTSIDE_SIGNAL_H */
