/*-------------------------------------------------------------------------
 *
 * compiled.h
 *	  Having PL/pgSQL compile its functions again.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_COMPILED_H
#define AP_EXEC_COMPILED_H

extern void ap_compiled_init(void);
extern void ap_compiled_forget(void);

#endif /* AP_EXEC_COMPILED_H */
