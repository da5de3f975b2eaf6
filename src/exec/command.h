/*-------------------------------------------------------------------------
 *
 * command.h
 *	  Running a job's command.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_COMMAND_H
#define AP_EXEC_COMMAND_H

extern void ap_run_command(const char *command);

#endif /* AP_EXEC_COMMAND_H */
