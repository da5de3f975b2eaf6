/*-------------------------------------------------------------------------
 *
 * duration.h
 *	  Reading a length of time from text.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_DURATION_H
#define AP_BASE_DURATION_H

#include "datatype/timestamp.h"

extern bool ap_duration_parse(const char *text, Interval *interval);
extern const char *ap_duration_doubt(const char *text);

#endif /* AP_BASE_DURATION_H */
