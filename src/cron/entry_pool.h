/*-------------------------------------------------------------------------
 *
 * entry_pool.h
 *	  Keeping a pool from being dropped while a cron entry uses it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CRON_ENTRY_POOL_H
#define AP_CRON_ENTRY_POOL_H

#include "journal/row.h"

extern const char *ap_cron_pool(const ApRow *entry);
extern void ap_cron_require_pool(const char *name);
extern void ap_cron_check_pool_unused(const char *pool);

#endif /* AP_CRON_ENTRY_POOL_H */
