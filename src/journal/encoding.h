/*-------------------------------------------------------------------------
 *
 * encoding.h
 *	  Keeping invalid text out of the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_ENCODING_H
#define AP_JOURNAL_ENCODING_H

extern Datum ap_mend_encoding(Datum value, Oid type);

#endif /* AP_JOURNAL_ENCODING_H */
