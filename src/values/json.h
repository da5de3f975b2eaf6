/*-------------------------------------------------------------------------
 *
 * json.h
 *	  Building and taking apart values of type jsonb.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_JSON_H
#define AP_VALUES_JSON_H

#include "fmgr.h"
#include "utils/jsonb.h"

extern void ap_json_push_key(JsonbParseState **state, const char *key);
extern void ap_json_push_string(JsonbParseState **state,
								JsonbIteratorToken token, const char *string);
extern void ap_json_push_integer(JsonbParseState **state,
								 JsonbIteratorToken token, int64 number);
extern void ap_json_push_jsonb(JsonbParseState **state,
							   JsonbIteratorToken token, Jsonb *json);
extern void ap_json_push_member(JsonbParseState **state, const char *key,
								const char *string);
extern void ap_json_push_flag(JsonbParseState **state, const char *key,
							  bool flag);

extern JsonbValue *ap_json_root(Jsonb *json);
extern JsonbValue *ap_json_member(JsonbValue *object, const char *key);
extern char *ap_json_member_string(JsonbValue *object, const char *key);
extern int ap_json_length(JsonbValue *array);
extern JsonbValue *ap_json_element(JsonbValue *array, int position);
extern char *ap_json_string(JsonbValue *value);
extern int64 ap_json_integer(JsonbValue *value);
extern void ap_json_report_damage(void);

extern char *ap_json_scalar_text(JsonbValue *value);
extern void ap_polymorphic_function(Oid function, Oid argument, Oid result,
									FmgrInfo *info);

#endif /* AP_VALUES_JSON_H */
