/*-------------------------------------------------------------------------
 *
 * enter.h
 *	  Making the current database ready for use.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_ENTER_H
#define AP_UPKEEP_ENTER_H

extern void ap_database_enter(void);

#endif /* AP_UPKEEP_ENTER_H */
