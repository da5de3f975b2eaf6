/*-------------------------------------------------------------------------
 *
 * syntax.h
 *	  Checking a command before it becomes a job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_SYNTAX_H
#define AP_EXEC_SYNTAX_H

#include "nodes/pg_list.h"
#include "parser/scanner.h"

extern core_yyscan_t ap_scanner_begin(const char *source,
									  core_yy_extra_type *extra);
extern bool ap_statement_is_query(const Node *statement);
extern void ap_refuse_client_copy(const Node *statement);
extern text *ap_command_text(Datum command);
extern int ap_check_command(const char *command);

#endif /* AP_EXEC_SYNTAX_H */
