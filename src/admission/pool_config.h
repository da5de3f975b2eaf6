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

/* A row of ap_pool_settings[], which says how to add one */
typedef struct ApPoolSetting
{
	int column;	   /* of table pool, which gives its name and type */
	size_t offset; /* of its field in ApPoolConfig */

	/* Which argument it is, counting from 1; 0 if the function lacks it */
	int8 create_position;
	int8 alter_position;
	bool appended_to_view; /* stat_pools shows it after target_workers */
	int64 minimum; /* this and the next in microseconds for an interval */
	int64 initial;
} ApPoolSetting;

extern const ApPoolSetting ap_pool_settings[];
extern const int ap_pool_setting_count;

extern Datum ap_pool_setting_get(const ApPoolSetting *setting,
								 const ApPoolConfig *config);
extern void ap_pool_setting_set(const ApPoolSetting *setting,
								ApPoolConfig *config, Datum value);
extern ApPoolConfig ap_pool_default_config(void);
extern char *ap_pool_condition_text(const char *name,
									const ApPoolConfig *config);

extern ApPool *ap_pool_visible(const char *name);
extern ApPool *ap_pool_require_or_unlock(const char *name);
extern void ap_pool_unlock_and_await_editor(const ApPool *pool);
extern void ap_report_unknown_pool(const char *name);

extern ApPoolConfig ap_pool_begin_edit(const char *name);
extern void ap_pool_finish_edit(const char *name, const ApPoolConfig *config,
								const char *run_while);

extern void ap_pool_load(const char *name);
extern void ap_pools_load(void);

#endif /* AP_ADMISSION_POOL_CONFIG_H */
