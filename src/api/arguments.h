/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  Reading and checking the arguments of SQL functions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_ARGUMENTS_H
#define AP_API_ARGUMENTS_H

#include "base/ids.h"
#include "datatype/timestamp.h"
#include "fmgr.h"

/* Begins the definition of a function that the SQL scripts name. */
#define AP_SQL_FUNCTION(name) \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
	PG_FUNCTION_INFO_V1(name); \
	Datum name(PG_FUNCTION_ARGS)

/*
 * Returns an argument, or a null if the function has none of that number, as
 * happens when the database is at an earlier version of the extension.
 */
static inline NullableDatum
ap_arg(FunctionCallInfo fcinfo, int argno)
{
	return argno >= 0 && argno < PG_NARGS() ? fcinfo->args[argno] :
											  (NullableDatum){0, true};
}

extern void ap_arg_require(FunctionCallInfo fcinfo, int argno,
						   const char *name);
extern char *ap_arg_text(FunctionCallInfo fcinfo, int argno, const char *name);
extern bool ap_arg_bool(FunctionCallInfo fcinfo, int argno, bool otherwise);
extern int64 ap_arg_id(FunctionCallInfo fcinfo, int argno);
extern ApIds ap_arg_id_list(FunctionCallInfo fcinfo, int argno,
							const char *name, const char *plural);
extern ApIds ap_arg_ids(FunctionCallInfo fcinfo, int argno);
extern const char *ap_arg_pool(FunctionCallInfo fcinfo, int argno);

extern int64 ap_read_deadline(NullableDatum interval, const char *name,
							  int64 otherwise);
extern ApIds ap_read_id_array(Datum datum, const char *name);
extern int64 ap_read_duration(Datum interval, const char *name,
							  bool may_be_zero);
extern void ap_check_at_least(const char *name, int64 value, int64 minimum);
extern void ap_check_label(const char *name, Datum value, int64 limit);
extern void ap_check_not_infinity(const char *name, TimestampTz value);
extern void ap_check_may_commit(FunctionCallInfo fcinfo, const char *procedure,
								const char *hint);

#endif /* AP_API_ARGUMENTS_H */
