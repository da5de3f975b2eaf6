/*-------------------------------------------------------------------------
 *
 * marker.h
 *	  Facts about the journal as a whole.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_MARKER_H
#define AP_JOURNAL_MARKER_H

#include "journal/columns.h"

extern void ap_marker_note_copy(ApTable table);
extern void ap_marker_note_displacement(ApTable table);
extern bool ap_marker_shows_displacement(ApTable table);
extern bool ap_markers_show_copy(void);
extern const char *ap_markers_find_uncopied(void);
extern void ap_markers_forget_copies(void);
extern void ap_marker_note_id(int64 id);
extern int64 ap_markers_highest_id(void);

#endif /* AP_JOURNAL_MARKER_H */
