/*-------------------------------------------------------------------------
 *
 * json.c
 *	  Building and taking apart values of type jsonb.
 *
 * The functions that push take WJB_ELEM or WJB_VALUE, as pushJsonbValue() does,
 * and keep pointers to what they are given.  Those that read are for the JSON
 * that the journal stores.  They report it as damaged unless they get the kind
 * of value that they need, which a NULL pointer never is.
 *
 * All of this allocates, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/numeric.h"
#include "values/json.h"

/* Adds a key to the object that is being built. */
void
ap_json_push_key(JsonbParseState **state, const char *key)
{
	ap_json_push_string(state, WJB_KEY, key);
}

/* Adds a string, or a null for NULL. */
void
ap_json_push_string(JsonbParseState **state, JsonbIteratorToken token,
					const char *string)
{
	JsonbValue value = {.type = string ? jbvString : jbvNull};

	value.val.string.val = unconstify(char *, string);
	value.val.string.len = string ? (int) strlen(string) : 0;
	(void) pushJsonbValue(state, token, &value);
}

/* Adds a number. */
void
ap_json_push_integer(JsonbParseState **state, JsonbIteratorToken token,
					 int64 number)
{
	JsonbValue value = {.type = jbvNumeric,
						.val.numeric = int64_to_numeric(number)};

	(void) pushJsonbValue(state, token, &value);
}

/* Adds a finished value of any kind, or a null for NULL. */
void
ap_json_push_jsonb(JsonbParseState **state, JsonbIteratorToken token,
				   Jsonb *json)
{
	JsonbValue value = {.type = jbvNull};

	if (json)
		JsonbToJsonbValue(json, &value);
	(void) pushJsonbValue(state, token, &value);
}

/* Adds a key and its string, or nothing if the string is NULL. */
void
ap_json_push_member(JsonbParseState **state, const char *key,
					const char *string)
{
	if (string == NULL)
		return;
	ap_json_push_key(state, key);
	ap_json_push_string(state, WJB_VALUE, string);
}

/* Adds a key with the value true, or nothing if the flag is false. */
void
ap_json_push_flag(JsonbParseState **state, const char *key, bool flag)
{
	JsonbValue value = {.type = jbvBool, .val.boolean = true};

	if (!flag)
		return;
	ap_json_push_key(state, key);
	(void) pushJsonbValue(state, WJB_VALUE, &value);
}

/* Raises the error for JSON that this library cannot have written. */
void
ap_json_report_damage(void)
{
	ereport(ERROR,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("description of a job's stored values is damaged"));
}

static JsonbValue *
checked(JsonbValue *value, enum jbvType type)
{
	if (value == NULL || value->type != type)
		ap_json_report_damage();
	return value;
}

static JsonbContainer *
container(JsonbValue *value, uint32 kind)
{
	JsonbContainer *data = checked(value, jbvBinary)->val.binary.data;

	if ((data->header & kind) == 0)
		ap_json_report_damage();
	return data;
}

/* Returns a whole document in the form that the functions below take. */
JsonbValue *
ap_json_root(Jsonb *json)
{
	JsonbValue *value = palloc(sizeof(JsonbValue));

	JsonbToJsonbValue(json, value);
	return value;
}

/* Returns the value that an object has for a key, or NULL. */
JsonbValue *
ap_json_member(JsonbValue *object, const char *key)
{
	return getKeyJsonValueFromContainer(container(object, JB_FOBJECT), key,
										(int) strlen(key), NULL);
}

/* Returns the string that an object has for a key, or NULL. */
char *
ap_json_member_string(JsonbValue *object, const char *key)
{
	JsonbValue *value = ap_json_member(object, key);

	return value ? ap_json_string(value) : NULL;
}

/* Returns the number of elements in an array. */
int
ap_json_length(JsonbValue *array)
{
	return (int) JsonContainerSize(container(array, JB_FARRAY));
}

/* Returns an array's element, counting from 0, or NULL if it has too few. */
JsonbValue *
ap_json_element(JsonbValue *array, int position)
{
	return getIthJsonbValueFromContainer(container(array, JB_FARRAY), position);
}

/* Returns a copy of a string. */
char *
ap_json_string(JsonbValue *value)
{
	value = checked(value, jbvString);
	return pnstrdup(value->val.string.val, value->val.string.len);
}

/* Returns a number. */
int64
ap_json_integer(JsonbValue *value)
{
	return DatumGetInt64(DirectFunctionCall1(
		numeric_int8,
		NumericGetDatum(checked(value, jbvNumeric)->val.numeric)));
}

/*
 * Returns a string without its quotes, or any other value as JSON writes it.
 * Unlike the functions above, this is fit for JSON that a user has given.
 */
char *
ap_json_scalar_text(JsonbValue *value)
{
	if (value->type == jbvString)
		return ap_json_string(value);
	if (value->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(
			numeric_out, NumericGetDatum(value->val.numeric)));
	return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, -1);
}

/*
 * Fills in *info for calling a function, such as to_jsonb(), that asks the
 * executor for the type of its first argument.
 */
void
ap_polymorphic_function(Oid function, Oid argument, Oid result, FmgrInfo *info)
{
	List *arguments = list_make1(makeNullConst(argument, -1, InvalidOid));

	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) makeFuncExpr(function, result, arguments,
											 InvalidOid, InvalidOid,
											 COERCE_EXPLICIT_CALL),
					   info);
}
