/*-------------------------------------------------------------------------
 *
 * sequence.c
 *	  Reading and setting the journal's sequences.
 *
 * They serve as single numbers that no rollback undoes.  Any role's session may
 * need them, so privileges play no part here.
 *
 * Both functions need a transaction, and the caller must not hold the
 * scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "commands/sequence.h"
#include "journal/sequence.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/*
 * Fetches the value that a sequence was last set to, or 0 if it never was.
 * Returns false if the sequence has been dropped.  Keeps no lock.
 */
bool
ap_sequence_read(Oid sequence, int64 *value)
{
	Relation relation = try_relation_open(sequence, AccessShareLock);
	Form_pg_sequence_data data;
	SysScanDesc scan;
	HeapTuple tuple;

	if (relation == NULL)
		return false;
	scan =
		systable_beginscan(relation, InvalidOid, false, SnapshotAny, 0, NULL);
	tuple = systable_getnext(scan);
	data = (Form_pg_sequence_data) GETSTRUCT(tuple);
	*value = data->is_called ? data->last_value : 0;
	systable_endscan(scan);
	relation_close(relation, AccessShareLock);
	return true;
}

/*
 * Sets a sequence, as whoever owns it at this moment, and even in a read-only
 * transaction.  The server must not be in recovery.  The sequence stays locked
 * until the transaction ends.
 */
void
ap_sequence_set(Oid sequence, int64 value)
{
	Relation relation = relation_open(sequence, RowExclusiveLock);
	bool read_only = XactReadOnly;
	Oid user;
	int context;

	/* After an error, the abort puts all of these back. */
	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(relation->rd_rel->relowner,
						   context | SECURITY_LOCAL_USERID_CHANGE);
	XactReadOnly = false;
	DirectFunctionCall2(setval_oid, ObjectIdGetDatum(sequence),
						Int64GetDatum(value));
	XactReadOnly = read_only;
	SetUserIdAndSecContext(user, context);

	relation_close(relation, NoLock);
}
