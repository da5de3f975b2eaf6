/*-------------------------------------------------------------------------
 *
 * residue.h
 *	  What a job can leave in its process that DISCARD ALL would not clear.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_RESIDUE_H
#define AP_EXEC_RESIDUE_H

#include "journal/row.h"

extern void ap_residue_init(void);
extern void ap_residue_note(void);
extern bool ap_residue_hinders(const ApRow *row);
extern void ap_residue_clear(void);
extern bool ap_residue_remains(void);

#endif /* AP_EXEC_RESIDUE_H */
