/*-------------------------------------------------------------------------
 *
 * dependency.h
 *	  Finding a dependency of the process's own job by its name.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_DEPENDENCY_H
#define AP_LOOKUP_DEPENDENCY_H

extern int64 ap_dependency_named(const char *name);

#endif /* AP_LOOKUP_DEPENDENCY_H */
