/*-------------------------------------------------------------------------
 *
 * buffer_pin.h
 *	  Finding out whether another process waits for a page that we have pinned.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_WAITING_BUFFER_PIN_H
#define AP_WAITING_BUFFER_PIN_H

extern bool ap_awaits_our_buffer_pin(int proc);

#endif /* AP_WAITING_BUFFER_PIN_H */
