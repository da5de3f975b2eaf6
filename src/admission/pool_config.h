/*-------------------------------------------------------------------------
 *
 * pool_config.h
 *	  The settings of pools, in the journal and in memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_POOL_CONFIG_H
#define AP_ADMISSION_POOL_CONFIG_H

#include "scheduler/records.h"

extern const ApPoolConfig ap_default_pool_config;

/* Under the lock.  The second fails, and the third returns, without it. */
extern ApPool *ap_pool_visible(const char *name);
extern ApPool *ap_pool_require_or_unlock(const char *name);
extern void ap_pool_unlock_and_await_editor(const ApPool *pool);
extern void ap_report_unknown_pool(const char *name);

/* The former names, until their callers have changed */
#define ap_pool_require ap_pool_require_or_unlock
#define ap_pool_await_editor ap_pool_unlock_and_await_editor

extern ApPoolConfig ap_pool_begin_edit(const char *name);
extern void ap_pool_finish_edit(const char *name, const ApPoolConfig *config);

extern void ap_pools_load(void);
extern void ap_pools_follow_primary(void);

#endif /* AP_ADMISSION_POOL_CONFIG_H */
