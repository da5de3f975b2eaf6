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

/*
 * The record of this process's database, on which the process has a reference.
 * ap_database_attach() or ap_database_bind() sets it.
 */
extern ApDatabase *ap_db;

/* Returns the database's OID, the first half of its key.  Needs no lock. */
static inline Oid
ap_database_oid(const ApDatabase *database)
{
	return (Oid) database->node.key.major;
}

/*
 * Returns the OID of table "job", the second half of the key, which tells apart
 * installations of the extension in one database.  Needs no lock.
 */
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
