/*-------------------------------------------------------------------------
 *
 * typography.h
 *	  What editors and web pages do to text that is copied from them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_TYPOGRAPHY_H
#define AP_BASE_TYPOGRAPHY_H

#include "mb/pg_wchar.h"

extern char *ap_plain_text(const char *text);
extern int ap_byte_order_mark_length(const char *text, int length);
extern pg_wchar ap_first_look_alike(const char *text);

#endif /* AP_BASE_TYPOGRAPHY_H */
