/*-------------------------------------------------------------------------
 *
 * parameters.h
 *	  A job's arguments, from the caller's values to a statement's.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_PARAMETERS_H
#define AP_EXEC_PARAMETERS_H

#include "journal/row.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"

extern int ap_arguments_capture(ApRow *row, Datum value, bool isnull, Oid type);
extern void ap_arguments_merge(ApRow *row, const ApRow *before,
							   const bool *unchanged);
extern int ap_parameter_types(const ApRow *row, RawStmt *statement,
							  const char *command, Oid **types);
extern Datum ap_parameter_signature(const ApRow *row);
extern bool ap_parameters_need_snapshot(int count, const Oid *types);
extern ParamListInfo ap_parameters_bind(const ApRow *row, int count,
										const Oid *types);

#endif /* AP_EXEC_PARAMETERS_H */
