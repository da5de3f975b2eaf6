/*-------------------------------------------------------------------------
 *
 * sequence.h
 *	  Reading and setting the journal's sequences.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_SEQUENCE_H
#define AP_JOURNAL_SEQUENCE_H

extern bool ap_sequence_read(Oid sequence, int64 *value);
extern void ap_sequence_set(Oid sequence, int64 value);

#endif /* AP_JOURNAL_SEQUENCE_H */
