/*-------------------------------------------------------------------------
 *
 * subscription.h
 *	  Whether logical replication is feeding the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_SUBSCRIPTION_H
#define AP_JOURNAL_SUBSCRIPTION_H

extern bool ap_journal_is_subscribed(void);
extern void ap_refuse_if_subscribed(void);

#endif /* AP_JOURNAL_SUBSCRIPTION_H */
