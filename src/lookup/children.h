/*-------------------------------------------------------------------------
 *
 * children.h
 *	  Finding a job's children and its parent.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_CHILDREN_H
#define AP_LOOKUP_CHILDREN_H

#include "base/ids.h"

extern ApIds ap_children_of(int64 parent);
extern void ap_children_add_unrecorded(ApIds *ids, int64 parent);
extern int64 ap_first_failed_child(int64 parent);
extern int64 ap_parent_of(int64 id);
extern bool ap_missed_deadline(int64 id);
extern bool ap_has_waited(int64 id);
extern bool ap_child_is_needed(int64 id);

#endif /* AP_LOOKUP_CHILDREN_H */
