/*-------------------------------------------------------------------------
 *
 * shape_guess.c
 *	  Shapes for rows that were stored without any.
 *
 * Version 1.0 stored a row's text alone.  The best guess at its shape is the
 * one that its type has now, and the question is whether that guess is safe.
 *
 * Attributes are only ever added at the end.  So if the text has the right
 * number of fields, which reshape.c checks, they can have shifted only if one
 * attribute was dropped and a later one added, both after the value was stored.
 * The catalogs keep dropped attributes, and their tuples tell which command
 * last wrote them.  Any other change to such a tuple makes it look newer than
 * it is, which errs toward refusing the value.
 *
 * This reads the catalogs, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "values/shape_guess.h"

/* Returns the command that inserted a tuple.  Freezing does not erase that. */
ApWrite
ap_write_of(HeapTuple tuple)
{
	return (ApWrite){HeapTupleHeaderGetRawXmin(tuple->t_data),
					 HeapTupleHeaderGetRawCommandId(tuple->t_data)};
}

static bool
is_known_to_precede(ApWrite a, ApWrite b)
{
	TransactionId next = ReadNextTransactionId();

	if (!TransactionIdIsNormal(b.xid))
		return false;
	if (a.xid == b.xid)
		return a.command < b.command;

	/* Both are in the past, so their ages have twice the usual range. */
	return !TransactionIdIsNormal(a.xid) ||
		   (uint32) (next - a.xid) > (uint32) (next - b.xid);
}

static ApWrite
write_of_attribute(Oid relation, int number)
{
	HeapTuple tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(relation),
									  Int16GetDatum(number));
	ApWrite write;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for attribute %d of relation %u",
			 number, relation);
	write = ap_write_of(tuple);
	ReleaseSysCache(tuple);
	return write;
}

/*
 * Was this the command that created the type?  Its row in pg_type may have been
 * rewritten since, so we look at its array type's rows in pg_depend.
 */
static bool
created_type(ApWrite write, Oid type)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(get_array_type(type)));
	scan =
		systable_beginscan(catalog, DependDependerIndexId, true, NULL, 2, keys);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
		found = ap_write_of(tuple).xid == write.xid &&
				ap_write_of(tuple).command == write.command;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/*
 * Could the type have both lost a field and gained a later one since the value
 * was stored?
 */
static bool
may_have_shifted(const ApShape *row, ApWrite stored)
{
	Oid relation = get_typ_typrelid(row->type);
	int last = row->count > 0 ? row->fields[row->count - 1].number : 0;
	ApWrite added;

	if (last == row->count)
		return false;
	added = write_of_attribute(relation, last);
	if (is_known_to_precede(added, stored) || created_type(added, row->type))
		return false;

	for (int number = 1, live = 0; number < last; number++)
	{
		if (row->fields[live].number == number)
			live++;
		else if (!is_known_to_precede(write_of_attribute(relation, number),
									  stored))
			return true;
	}
	return false;
}

static void
flag_rows(ApShape *shape, ApWrite stored)
{
	check_stack_depth();
	if (shape->inner)
		flag_rows(shape->inner, stored);
	if (shape->kind != AP_SHAPE_ROW)
		return;

	shape->guessed = true;
	shape->doubtful = may_have_shifted(shape, stored);
	for (int i = 0; i < shape->count; i++)
		flag_rows(shape->fields[i].shape, stored);
}

/*
 * Returns the shapes to assume for values of these types that the given command
 * stored without any, or NULL if they hold no rows.  These are the types'
 * present shapes, with each row flagged as guessed, and as doubtful where the
 * catalogs cannot rule out that its fields have shifted.
 */
ApShapeSet *
ap_shape_set_guess(int count, const Oid *types, ApWrite stored)
{
	ApShapeSet *set = ap_shape_set_create(count, types);

	if (set == NULL || !(set->holds & AP_HOLDS_ROWS))
		return NULL;
	set->guessed = true;
	for (int i = 0; i < count; i++)
		flag_rows(set->shapes[i], stored);
	return set;
}
