/*-------------------------------------------------------------------------
 *
 * load.h
 *	  Bringing the journal into shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_LOAD_H
#define AP_ADMISSION_LOAD_H

extern void ap_load(void);
extern int ap_load_foreign_jobs(void);

#endif /* AP_ADMISSION_LOAD_H */
