/*-------------------------------------------------------------------------
 *
 * subscription.c
 *	  Whether logical replication is feeding the journal.
 *
 * This reads the catalogs, so it needs a transaction, and the caller must not
 * hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_subscription_rel.h"
#include "journal/catalog.h"
#include "journal/subscription.h"
#include "utils/fmgroids.h"

/* Returns true if an enabled subscription writes table "job". */
bool
ap_journal_is_subscribed(void)
{
	Relation catalog = table_open(SubscriptionRelRelationId, AccessShareLock);
	bool subscribed = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_subscription_rel_srrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(ap_journal()->tables[AP_TABLE_JOB]));
	scan = systable_beginscan(catalog, SubscriptionRelSrrelidSrsubidIndexId,
							  true, NULL, 1, &key);
	while (!subscribed && (tuple = systable_getnext(scan)) != NULL)
	{
		Subscription *subscription = GetSubscription(
			((Form_pg_subscription_rel) GETSTRUCT(tuple))->srsubid, true);

		subscribed = subscription != NULL && subscription->enabled;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return subscribed;
}

/*
 * Raises an error if an enabled subscription writes table "job".  Call this
 * before taking over a foreign job, which the publisher may still run.
 */
void
ap_refuse_if_subscribed(void)
{
	if (ap_journal_is_subscribed())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot take over the jobs of a publisher while subscribed to them"),
				errdetail("They would run on both servers."),
				errhint("Drop or disable the subscription first."));
}
