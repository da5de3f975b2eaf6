/*-------------------------------------------------------------------------
 *
 * defaults.h
 *	  Filling in the defaults of our functions before the planner does.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_DEFAULTS_H
#define AP_API_DEFAULTS_H

extern void ap_defaults_init(void);

#endif /* AP_API_DEFAULTS_H */
