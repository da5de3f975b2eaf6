/*-------------------------------------------------------------------------
 *
 * conversion.h
 *	  Keeping a worker's messages in the database's encoding.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_CONVERSION_H
#define AP_PROCESS_CONVERSION_H

extern void ap_stop_converting(void);

#endif /* AP_PROCESS_CONVERSION_H */
