/*-------------------------------------------------------------------------
 *
 * command.h
 *	  Running a job's command.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_COMMAND_H
#define AP_EXEC_COMMAND_H

#include "commit/attempt.h"

extern void ap_run_command(ApAttempt *attempt, const char *command);

#endif /* AP_EXEC_COMMAND_H */
