/*-------------------------------------------------------------------------
 *
 * mentions.h
 *	  Which custom settings an expression may read.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_MENTIONS_H
#define AP_EXEC_MENTIONS_H

#include "nodes/primnodes.h"

typedef struct ApMentions
{
	List *words;	 /* those with a dot, as the name of a custom setting has */
	bool opaque;	 /* it may also read settings whose names we cannot see */
	List *functions; /* the OIDs of those already scanned */
	List *views;	 /* likewise */
} ApMentions;

extern void ap_mentions_collect(ApMentions *mentions, Expr *expression);
extern bool ap_mentions_include(const ApMentions *mentions, const char *name);

#endif /* AP_EXEC_MENTIONS_H */
