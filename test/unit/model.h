/*-------------------------------------------------------------------------
 *
 * model.h
 *	  A naive scheduler, to hold the core against.
 *
 *-------------------------------------------------------------------------
 */
#ifndef MODEL_H
#define MODEL_H

#include "rig.h"

/* Job numbers must stay below this. */
#define MODEL_JOBS 160

extern void model_open(void);
extern void model_limit(int pool, ApAccountKind kind, int which,
						int32 max_running);
extern void model_resume(int64 id);
extern void model_observe(const Event *event);

#endif /* MODEL_H */
