/*-------------------------------------------------------------------------
 *
 * client.h
 *	  Standing in for the client that a worker lacks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_CLIENT_H
#define AP_PROCESS_CLIENT_H

#include "commit/messages.h"

extern ApMessages *ap_client_connect(void);
extern void ap_client_ask_for_notices(void);

#endif /* AP_PROCESS_CLIENT_H */
