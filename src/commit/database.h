/*-------------------------------------------------------------------------
 *
 * database.h
 *	  This process's database, in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_DATABASE_H
#define AP_COMMIT_DATABASE_H

#include "scheduler/records.h"

/* Set by ap_database_attach(), or when a worker starts; has a reference */
extern ApDatabase *ap_db;

/* A database's key is its OID and, to tell installations apart, its job
 * table's. */
static inline Oid
ap_database_oid(const ApDatabase *database)
{
	return (Oid) database->node.key.major;
}

static inline Oid
ap_database_journal(const ApDatabase *database)
{
	return (Oid) database->node.key.minor;
}

extern void ap_database_attach(void);
extern void ap_database_bind(ApDatabase *database);
extern void ap_database_require_installed(void);
extern bool ap_database_verify(void);
extern bool ap_database_is_read_only(void);

#endif /* AP_COMMIT_DATABASE_H */
