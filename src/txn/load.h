/*-------------------------------------------------------------------------
 *
 * load.h
 *	  Bringing the journal into shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_TXN_LOAD_H
#define AP_TXN_LOAD_H

extern void ap_load(void);
extern int ap_adopt(void);
extern void ap_notice_copied_rows(void);

#endif /* AP_TXN_LOAD_H */
