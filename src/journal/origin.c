/*-------------------------------------------------------------------------
 *
 * origin.c
 *	  Telling a database from its copies.
 *
 * Jobs and cron entries are stamped with the origin of the database that wrote
 * them, and only that database runs them.  So the origin must stay the same
 * through a failover and through pg_upgrade, and differ in every other copy.
 * It has three parts:
 *
 * - The start value of the sequence origin_seed, which is random.  Being part
 *   of an extension member's definition, it is neither dumped nor replicated.
 * - The database's OID, which differs in a copy made with TEMPLATE.
 * - A salt, which is zero until pg_createsubscriber turns a standby into a
 *   subscriber.
 *
 * To notice the last, the sequence's current value records the salt and the
 * cluster in which the journal was last loaded.  pg_createsubscriber and
 * pg_upgrade both give a cluster a new system identifier, but only pg_upgrade
 * also creates the sequence's catalog row anew.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "base/compat.h"
#include "catalog/pg_sequence.h"
#include "common/hashfn.h"
#include "journal/origin.h"
#include "journal/sequence.h"
#include "miscadmin.h"
#include "utils/syscache.h"

/*
 * The sequence's value is a stored format.  It has three fields of this width:
 * from the top, the salt, the cluster, and the transaction that created the
 * sequence's catalog row.
 */
#define FIELD_BITS 20
#define FIELD_MAX ((INT64CONST(1) << FIELD_BITS) - 1)

typedef struct Identity
{
	int64 start;  /* of the sequence */
	int64 stored; /* the value that it has */
	int64 due;	  /* the value that it should have */
	int64 salt;
} Identity;

/* Reduces a number to one that fits a field and is not zero. */
static int64
to_field(uint64 number)
{
	return 1 +
		   hash_bytes_uint32((uint32) (number ^ (number >> 32))) % FIELD_MAX;
}

/* Reads the sequence origin_seed.  Returns false if it has been dropped. */
static bool
identify(Oid seed, Identity *identity)
{
	int64 cluster = to_field(GetSystemIdentifier());
	HeapTuple definition;
	int64 creation;

	if (!ap_sequence_read(seed, &identity->stored))
		return false;
	definition = SearchSysCache1(SEQRELID, ObjectIdGetDatum(seed));
	if (!HeapTupleIsValid(definition))
		return false;
	identity->start = ((Form_pg_sequence) GETSTRUCT(definition))->seqstart;
	creation = to_field(HeapTupleHeaderGetRawXmin(definition->t_data));
	ReleaseSysCache(definition);

	if ((identity->stored & FIELD_MAX) == creation &&
		(identity->stored >> FIELD_BITS & FIELD_MAX) != cluster)
		identity->salt = cluster;
	else
		identity->salt = identity->stored >> 2 * FIELD_BITS;
	identity->due =
		identity->salt << 2 * FIELD_BITS | cluster << FIELD_BITS | creation;
	return true;
}

/*
 * Computes this database's origin from its sequence origin_seed.  Returns
 * false if that has been dropped.  The answer is the same before and after
 * ap_origin_note_cluster().
 */
bool
ap_origin_read(Oid seed, int64 *origin)
{
	Identity identity;

	if (!identify(seed, &identity))
		return false;
	*origin = identity.start ^ MyDatabaseId ^ identity.salt << 32;
	return true;
}

/*
 * Records that the journal is being used in this cluster.  Call it on a
 * primary, before the first job is stamped.
 */
void
ap_origin_note_cluster(Oid seed)
{
	Identity identity;

	if (identify(seed, &identity) && identity.stored != identity.due)
		ap_sequence_set(seed, identity.due);
}

/*
 * Returns true in the server that pg_createsubscriber starts in order to
 * promote a standby.  That server still has the primary's system identifier,
 * so nothing else would keep it from running the primary's jobs.  It is known
 * by the options that the tool gives it.
 */
bool
ap_server_is_becoming_a_subscriber(void)
{
	const struct config_generic *workers =
		ap_find_setting("max_logical_replication_workers");

	return workers != NULL && workers->source == PGC_S_ARGV &&
		   strcmp(GetConfigOption(workers->name, false, false), "0") == 0 &&
		   GetConfigOption("recovery_target_lsn", false, false)[0] != '\0';
}
