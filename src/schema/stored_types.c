/*-------------------------------------------------------------------------
 *
 * stored_types.c
 *	  The types in which the journal stores roles, types and templates.
 *
 * The built-in types that name objects will not do.  They print a dropped
 * object as its number, which in another cluster may be something else's, and
 * they fail on an unknown name, which would cost a restore or a subscription
 * the whole table.  Here both become InvalidOid, and only the job that needs
 * the object fails.
 *
 * The functions here read the catalogs, and take none of our locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "api/arguments.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "journal/columns.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

static char *
receive_rest(StringInfo message)
{
	int length;

	return pq_getmsgtext(message, message->len - message->cursor, &length);
}

static void
send_rest(StringInfo message, const char *string)
{
	pq_sendtext(message, string, (int) strlen(string));
}

static Datum
send_string(const char *string)
{
	StringInfoData message;

	pq_begintypsend(&message);
	send_rest(&message, string);
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

/*
 * role_ref: a role's OID.  Its text and binary forms are both the role's name.
 */

static char *
role_name(Oid role)
{
	char *name = GetUserNameFromId(role, true);

	return name ? name : pstrdup("");
}

/* _role_ref_in(): an unknown name gives InvalidOid. */
AP_SQL_FUNCTION(asyncpool_role_ref_in)
{
	PG_RETURN_OID(get_role_oid(PG_GETARG_CSTRING(0), true));
}

/* _role_ref_out(): a dropped role gives the empty string. */
AP_SQL_FUNCTION(asyncpool_role_ref_out)
{
	PG_RETURN_CSTRING(role_name(PG_GETARG_OID(0)));
}

/* _role_ref_recv(): like _role_ref_in(), for the binary form. */
AP_SQL_FUNCTION(asyncpool_role_ref_recv)
{
	PG_RETURN_OID(
		get_role_oid(receive_rest((StringInfo) PG_GETARG_POINTER(0)), true));
}

/* _role_ref_send(): like _role_ref_out(), for the binary form. */
AP_SQL_FUNCTION(asyncpool_role_ref_send)
{
	return send_string(role_name(PG_GETARG_OID(0)));
}

/*
 * type_ref: a type's OID.  It reads whatever regtype writes.  Its binary form
 * is the OID, as regtype's is, followed by the name.
 */

static char *
type_name(Oid type)
{
	char *name = format_type_extended(
		type, -1, FORMAT_TYPE_FORCE_QUALIFY | FORMAT_TYPE_INVALID_AS_NULL);

	return name ? name : pstrdup("-");
}

static Oid
type_in_schema(const char *schema, const char *name)
{
	Oid namespace = get_namespace_oid(schema, true);

	/* A temporary schema of that name belongs to some other session now. */
	if (isAnyTempNamespace(namespace))
		return InvalidOid;
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
						   ObjectIdGetDatum(namespace));
}

/*
 * Returns the type of that name, which is not an array's, or InvalidOid.  The
 * SQL parser is of no use here: it raises errors, it checks privileges, and its
 * keywords differ between versions.
 */
static Oid
scalar_type_named(char *name)
{
	/* The types that are printed in words other than their names */
	static const Oid standard[] = {
		INT4OID,   INT8OID,		 BOOLOID,  TIMESTAMPTZOID, VARCHAROID,
		FLOAT8OID, TIMESTAMPOID, INT2OID,  FLOAT4OID,	   BPCHAROID,
		TIMEOID,   TIMETZOID,	 VARBITOID};
	static const char *words[lengthof(standard)];
	List *parts;

	for (int i = 0; i < (int) lengthof(standard); i++)
	{
		if (words[i] == NULL)
			words[i] = MemoryContextStrdup(TopMemoryContext,
										   format_type_be(standard[i]));
		if (strcmp(name, words[i]) == 0)
			return standard[i];
	}

	if (!SplitIdentifierString(name, '.', &parts))
		return InvalidOid;
	if (list_length(parts) == 2)
		return type_in_schema(linitial(parts), lsecond(parts));
	return list_length(parts) == 1 ?
			   TypenameGetTypidExtended(linitial(parts), false) :
			   InvalidOid;
}

static Oid
type_named(const char *name)
{
	size_t length = strlen(name);

	if (length > 2 && strcmp(name + length - 2, "[]") == 0)
		return get_array_type(scalar_type_named(pnstrdup(name, length - 2)));
	return scalar_type_named(pstrdup(name));
}

/* _type_ref_in(): an unknown name gives InvalidOid. */
AP_SQL_FUNCTION(asyncpool_type_ref_in)
{
	PG_RETURN_OID(type_named(PG_GETARG_CSTRING(0)));
}

/* _type_ref_out(): a dropped type gives "-". */
AP_SQL_FUNCTION(asyncpool_type_ref_out)
{
	PG_RETURN_CSTRING(type_name(PG_GETARG_OID(0)));
}

/* _type_ref_recv(): like _type_ref_in(), for the binary form. */
AP_SQL_FUNCTION(asyncpool_type_ref_recv)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	Oid type = pq_getmsgint(message, sizeof(Oid));
	const char *name = receive_rest(message);

	/* Only a built-in type has the same OID in every cluster. */
	PG_RETURN_OID(type < FirstGenbkiObjectId ? type : type_named(name));
}

/* _type_ref_send(): like _type_ref_out(), for the binary form. */
AP_SQL_FUNCTION(asyncpool_type_ref_send)
{
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendint32(&message, PG_GETARG_OID(0));
	send_rest(&message, type_name(PG_GETARG_OID(0)));
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

/*
 * job_template: a job's row, from ap_row_to_template().  Its text and binary
 * forms are both a record literal.  Unlike a composite type, it also reads the
 * literals of earlier versions, which have fewer fields.
 */

/* Registers a record type for the first so many columns of a job. */
static int32
template_typmod(int fields)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(fields);

	for (int i = 0; i < fields; i++)
	{
		Oid type = ap_tables[AP_TABLE_JOB].columns[i].type;

		if (type == AP_TYPE_ROLE)
			type = type_named("asyncpool.role_ref");
		else if (type == AP_TYPE_TYPES)
			type = type_named("asyncpool.type_ref[]");
		TupleDescInitEntry(descriptor, (AttrNumber) (i + 1), NULL, type, -1, 0);
	}
	return BlessTupleDesc(descriptor)->tdtypmod;
}

static Datum
template_from_text(char *literal)
{
	bool quoted = false;
	int fields = 1;

	/* record_out() doubles a quote that is part of a value. */
	for (const char *at = literal; *at != '\0'; at++)
	{
		quoted ^= *at == '"';
		fields += *at == ',' && !quoted;
	}
	return OidInputFunctionCall(F_RECORD_IN, literal, RECORDOID,
								template_typmod(Min(fields, JOB_COLUMNS)));
}

static char *
template_to_text(Datum template)
{
	HeapTupleHeader record = DatumGetHeapTupleHeaderCopy(template);

	HeapTupleHeaderSetTypeId(record, RECORDOID);
	HeapTupleHeaderSetTypMod(record, template_typmod(JOB_COLUMNS));
	return OidOutputFunctionCall(F_RECORD_OUT, PointerGetDatum(record));
}

/* _job_template_in(): fails if the literal has more fields than we know. */
AP_SQL_FUNCTION(asyncpool_job_template_in)
{
	return template_from_text(PG_GETARG_CSTRING(0));
}

/* _job_template_out(): writes all the fields that this library knows. */
AP_SQL_FUNCTION(asyncpool_job_template_out)
{
	PG_RETURN_CSTRING(template_to_text(PG_GETARG_DATUM(0)));
}

/* _job_template_recv(): like _job_template_in(), for the binary form. */
AP_SQL_FUNCTION(asyncpool_job_template_recv)
{
	return template_from_text(receive_rest((StringInfo) PG_GETARG_POINTER(0)));
}

/* _job_template_send(): like _job_template_out(), for the binary form. */
AP_SQL_FUNCTION(asyncpool_job_template_send)
{
	return send_string(template_to_text(PG_GETARG_DATUM(0)));
}
