/*-------------------------------------------------------------------------
 *
 * withheld.h
 *	  Keeping row security from judging by a setting that the job lacks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_WITHHELD_H
#define AP_EXEC_WITHHELD_H

#include "journal/row.h"

typedef enum ApWithheldKind
{
	AP_WITHHELD_UNLISTED,	 /* asyncpool.inherit_settings does not cover it */
	AP_WITHHELD_EXCLUDED,	 /* it is listed there with a minus */
	AP_WITHHELD_AMONG_OTHERS /* as version 1.0 recorded it */
} ApWithheldKind;

/* A custom setting that the submitting session had, and the job lacks */
typedef struct ApWithheld
{
	const char *name;
	ApWithheldKind kind;
} ApWithheld;

extern List *ap_withheld_add(List *list, const char *name, ApWithheldKind kind);
extern void ap_withheld_store(ApRow *row, const List *list);
extern List *ap_withheld_read(const ApRow *row);
extern const char *ap_withheld_among_others(const ApRow *row);
extern void ap_withheld_init(void);

#endif /* AP_EXEC_WITHHELD_H */
