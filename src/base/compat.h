/*-------------------------------------------------------------------------
 *
 * compat.h
 *	  Everything that differs between PostgreSQL versions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_COMPAT_H
#define AP_BASE_COMPAT_H

#include "catalog/pg_database.h"
#include "executor/executor.h"
#include "postmaster/bgworker.h"
#include "replication/slot.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"
#include "utils/wait_event.h"

#if PG_VERSION_NUM < 150000
#error "asyncpool needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#define ap_changed_placeholders(count) ap_changed_settings(count)
#define ap_reset_settings() ResetAllOptions()
#define ap_can_set_role(member, role) member_can_set_role(member, role)
#define ap_database_aclcheck(database, role, mode) \
	object_aclcheck(DatabaseRelationId, database, role, mode)
#define ap_insert_index_tuples(target, slot, estate) \
	ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL, false)
#else
extern struct config_generic **ap_changed_placeholders(int *count);
extern void ap_reset_settings(void);

#define ap_can_set_role(member, role) is_member_of_role(member, role)
#define ap_database_aclcheck(database, role, mode) \
	pg_database_aclcheck(database, role, mode)
#define ap_insert_index_tuples(target, slot, estate) \
	ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL)
#endif

/* Does this transaction have a lock that reading or writing a table takes? */
#if PG_VERSION_NUM >= 170000
#define ap_has_used_table(tag) LockHeldByMe(tag, AccessShareLock, true)
#else
#define ap_has_used_table(tag) \
	(LockHeldByMe(tag, AccessShareLock) || LockHeldByMe(tag, RowShareLock) || \
	 LockHeldByMe(tag, RowExclusiveLock) || \
	 LockHeldByMe(tag, AccessExclusiveLock))
#endif

/* The relation file that a BufferTag names */
#if PG_VERSION_NUM >= 160000
#define ap_buffer_tag_file(tag) BufTagGetRelFileLocator(tag)
#else
#define ap_buffer_tag_file(tag) ((tag)->rnode)
#endif

/*
 * Does a commit have to wait for standbys?  The caller holds SyncRepLock.  The
 * flags came with the minor releases of May 2025.
 */
#if PG_VERSION_NUM >= 170005 || \
	(PG_VERSION_NUM >= 160009 && PG_VERSION_NUM < 170000) || \
	(PG_VERSION_NUM >= 150013 && PG_VERSION_NUM < 160000)
#define ap_sync_standbys_defined() \
	(WalSndCtl->sync_standbys_status & SYNC_STANDBY_INIT ? \
		 (WalSndCtl->sync_standbys_status & SYNC_STANDBY_DEFINED) != 0 : \
		 SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0')
#else
#define ap_sync_standbys_defined() (WalSndCtl->sync_standbys_defined)
#endif

#if PG_VERSION_NUM >= 170000
#define AP_WORKERS_NEED_LOGIN false
#define AP_WORKER_CONNECT_FLAGS BGWORKER_BYPASS_ROLELOGINCHECK
#define ap_wait_event_new(name) WaitEventExtensionNew(name)
#define ap_drop_temporary_slots() ReplicationSlotCleanup(false)
#else
#define AP_WORKERS_NEED_LOGIN true
#define AP_WORKER_CONNECT_FLAGS 0
#define ap_wait_event_new(name) ((void) (name), PG_WAIT_EXTENSION)
#define ap_drop_temporary_slots() ReplicationSlotCleanup()
#endif

/* The VirtualTransactionId of a LockInstanceData */
#if PG_VERSION_NUM >= 170000
#define ap_lock_holder(lock) ((lock)->vxid)
#else
#define ap_lock_holder(lock) \
	((VirtualTransactionId){(lock)->backend, (lock)->lxid})
#endif

/* A path for a scan of a foreign table, and the direction of a sort key */
#if PG_VERSION_NUM >= 180000
#define ap_foreign_path(root, rel, rows, startup, total, keys, outer, private) \
	create_foreignscan_path(root, rel, NULL, rows, 0, startup, total, keys, \
							outer, NULL, NIL, private)
#elif PG_VERSION_NUM >= 170000
#define ap_foreign_path(root, rel, rows, startup, total, keys, outer, private) \
	create_foreignscan_path(root, rel, NULL, rows, startup, total, keys, \
							outer, NULL, NIL, private)
#else
#define ap_foreign_path(root, rel, rows, startup, total, keys, outer, private) \
	create_foreignscan_path(root, rel, NULL, rows, startup, total, keys, \
							outer, NULL, private)
#endif

#if PG_VERSION_NUM >= 170000
#define ap_estimate_array_length(root, array) estimate_array_length(root, array)
#else
#define ap_estimate_array_length(root, array) estimate_array_length(array)
#endif

#if PG_VERSION_NUM >= 180000
#define ap_pathkey_descends(key) ((key)->pk_cmptype == COMPARE_GT)
#else
#define ap_pathkey_descends(key) ((key)->pk_strategy == BTGreaterStrategyNumber)
#endif

/* The struct that has a compiled PL/pgSQL function's fn_xmin and use_count */
#if PG_VERSION_NUM >= 180000
#define ap_plpgsql_cache_fields(function) (&(function)->cfunc)
#else
#define ap_plpgsql_cache_fields(function) (function)
#endif

#if PG_VERSION_NUM >= 180000
#define ap_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0)
#define ap_portal_run(portal, dest, completion) \
	PortalRun(portal, FETCH_ALL, true, dest, dest, completion)
#else
#define ap_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define ap_portal_run(portal, dest, completion) \
	PortalRun(portal, FETCH_ALL, true, true, dest, dest, completion)
#endif

extern struct config_generic **ap_changed_settings(int *count);
extern struct config_generic *ap_find_setting(const char *name);
extern void ap_start_own_transaction(void);
extern bool ap_transaction_is_awaited(void);
extern void ap_wake_wal_writer(void);

#endif /* AP_BASE_COMPAT_H */
