/*-------------------------------------------------------------------------
 *
 * environment.c
 *	  The settings that a job takes with it.
 *
 * The four basic ones, which every job inherits, have a column each.  Others
 * are listed as name=value: first those inherited, then those given.
 *
 * A worker makes the basic ones its session's defaults, so that resetting the
 * session leaves them be and a series of like jobs sets nothing.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/settings.h"
#include "catalog/namespace.h"
#include "commit/own_attempt.h"
#include "exec/environment.h"
#include "exec/withheld.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/varlena.h"
#include "values/arrays.h"
#include "values/json.h"

#define INHERIT_SETTING "asyncpool.inherit_settings"

/* Before a name, this says to set it without any role's privileges. */
#define UNPRIVILEGED '?'

/* One of a job's other settings, taken apart */
typedef struct Entry
{
	const char *stored_name; /* with UNPRIVILEGED, if it has that */
	char *name;
	const char *value;
} Entry;

/*
 * The basic settings.  A job's row has a null for the value "omitted", which is
 * therefore part of the stored format.
 */
static const struct
{
	int column;
	const char *name;
	const char *omitted;
} basics[] = {
	{JOB_TIME_ZONE, "TimeZone", "GMT"},
	{JOB_SEARCH_PATH, "search_path", "\"$user\", public"},
	{JOB_DATE_STYLE, "DateStyle", "ISO, MDY"},
	{JOB_INTERVAL_STYLE, "IntervalStyle", "postgres"},
};

/*
 * Returns this session's value of a basic setting.  It reads the server's
 * variables where it can, as looking up all four by name would be slow.
 */
static const char *
basic_value(int i)
{
	int column = basics[i].column;

	if (column == JOB_TIME_ZONE)
		return pg_get_timezone_name(session_timezone);
	if (column == JOB_SEARCH_PATH)
		return namespace_search_path;
	if (column == JOB_DATE_STYLE ?
			DateStyle == USE_ISO_DATES && DateOrder == DATEORDER_MDY :
			IntervalStyle == INTSTYLE_POSTGRES)
		return basics[i].omitted;
	return GetConfigOption(basics[i].name, false, false);
}

static List *
add_setting(List *settings, const char *name, const char *value)
{
	size_t name_length = strlen(name);
	size_t length = name_length + 1 + strlen(value);
	text *entry = palloc(VARHDRSZ + length);

	SET_VARSIZE(entry, VARHDRSZ + length);
	memcpy(VARDATA(entry), name, name_length);
	VARDATA(entry)[name_length] = '=';
	memcpy(VARDATA(entry) + name_length + 1, value, length - name_length - 1);
	return lappend(settings, entry);
}

static void
capture_basics(ApRow *row)
{
	for (int i = 0; i < (int) lengthof(basics); i++)
	{
		const char *value = basic_value(i);

		if (strcmp(value, basics[i].omitted) == 0)
			continue;
		ap_check_size(basics[i].name, (int64) strlen(value),
					  AP_MAX_SETTINGS_BYTES);
		ap_row_set_text(row, basics[i].column, value);
	}
}

static bool
matches(const char *name, const char *pattern)
{
	size_t length = strlen(pattern);

	if (length > 0 && pattern[length - 1] == '*')
		return pg_strncasecmp(name, pattern, length - 1) == 0;
	return pg_strcasecmp(name, pattern) == 0;
}

/*
 * Returns 1 if asyncpool.inherit_settings, given as "patterns", says to carry
 * the setting, -1 if it says not to, and 0 if it says neither.  The last
 * pattern that matches wins.
 */
static int
ruling(const char *name, const List *patterns)
{
	int verdict = 0;
	ListCell *cell;

	foreach(cell, patterns)
	{
		const char *pattern = lfirst(cell);

		if (matches(name, pattern + (pattern[0] == '-')))
			verdict = pattern[0] == '-' ? -1 : 1;
	}
	return verdict;
}

/*
 * Does the setting describe the caller's transaction or identity, and not a
 * preference?  A job never gets those.
 */
static bool
is_personal(const char *name)
{
	return matches(name, "transaction_isolation") ||
		   matches(name, "transaction_read_only") ||
		   matches(name, "transaction_deferrable") || matches(name, "role") ||
		   matches(name, "session_authorization");
}

static bool
is_among(const char *name, const List *settings)
{
	size_t length = strlen(name);
	ListCell *cell;

	foreach(cell, settings)
	{
		text *entry = lfirst(cell);
		size_t skip = VARDATA(entry)[0] == UNPRIVILEGED;

		if (VARSIZE(entry) - VARHDRSZ > skip + length &&
			VARDATA(entry)[skip + length] == '=' &&
			pg_strncasecmp(VARDATA(entry) + skip, name, length) == 0)
			return true;
	}
	return false;
}

static GucContext
own_rights(void)
{
	return superuser() ? PGC_SUSET : PGC_USERSET;
}

/* Fails unless a job of that role may be given the setting. */
static void
check_given(const char *name, const char *value, Oid role)
{
	if (is_personal(name))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("settings cannot include \"%s\"", name),
				errhint("Use SET in the job's command, or a default_transaction_* setting."));
	if (strchr(name, '=') ||
		(!strchr(name, '.') && GetConfigOption(name, true, false) == NULL))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized configuration parameter \"%s\" in settings",
					   name));
	(void) set_config_option_ext(
		name, value, superuser_arg(role) ? PGC_SUSET : PGC_USERSET, PGC_S_TEST,
		role, GUC_ACTION_SET, false, ERROR, false);
}

/*
 * Checks the settings that are given for a job of that role, and returns their
 * entries.  Adds the names of those that are null to *unset, if that is given.
 */
static List *
read_given(Jsonb *given, Oid role, List **unset)
{
	List *settings = NIL;
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;

	if (!JB_ROOT_IS_OBJECT(given))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("settings must be a JSON object"));
	ap_check_size("settings", VARSIZE(given), AP_MAX_SETTINGS_BYTES);

	iterator = JsonbIteratorInit(&given->root);
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		char *name = ap_json_scalar_text(&key);
		char *string;

		(void) JsonbIteratorNext(&iterator, &value, true);
		if (value.type == jbvNull && unset)
			*unset = add_setting(*unset, name, "");
		if (value.type == jbvNull)
			continue;
		if (value.type == jbvBinary)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("value of \"%s\" in settings must be a string, a number or a boolean",
						   name));
		string = ap_json_scalar_text(&value);
		check_given(name, string, role);
		settings = add_setting(settings, name, string);
	}
	return settings;
}

/*
 * Returns the name under which to store an inherited setting.  Anyone can set a
 * parameter of a module that is not loaded yet, and the server checks the
 * setter's rights when it loads the module.  If a SECURITY DEFINER function
 * submits the job, such a value must not gain the rights of its owner.
 */
static const char *
inherited_name(const struct config_generic *setting)
{
	if ((setting->flags & GUC_CUSTOM_PLACEHOLDER) &&
		!has_privs_of_role(setting->srole, GetUserId()))
		return psprintf("%c%s", UNPRIVILEGED, setting->name);
	return setting->name;
}

/* Returns the entries of a job's column "settings", which may be null. */
static ApTexts
entries_of(const ApRow *row)
{
	return ap_row_has(row, JOB_SETTINGS) ?
			   ap_texts_unpack(row->values[JOB_SETTINGS]) :
			   (ApTexts){0};
}

static Entry
read_entry(const ApTexts *entries, int i)
{
	char *stored = ap_texts_get(entries, i);
	char *sign = strchr(stored, '=');

	if (sign == NULL)
		elog(ERROR, "invalid entry in a job's settings");
	*sign = '\0';
	return (Entry){stored, stored + (stored[0] == UNPRIVILEGED), sign + 1};
}

static List *
add_inherited(List *settings, const struct config_generic *setting)
{
	return add_setting(settings, inherited_name(setting),
					   GetConfigOption(setting->name, false, true));
}

/* Returns the names of the custom settings in a job's row, but for ours. */
static List *
custom_names(const ApRow *row)
{
	List *names = NIL;
	ApTexts entries = entries_of(row);

	for (int i = 0; i < entries.count; i++)
	{
		char *name = read_entry(&entries, i).name;

		if (strchr(name, '.') && !matches(name, "asyncpool.*"))
			names = lappend(names, name);
	}
	return names;
}

/*
 * In a job, returns the custom settings that it was given and still has, which
 * it hands on.  Ours are not custom, and neither are those that need rights.
 */
static List *
settings_to_hand_on(const List *given)
{
	List *handed = NIL;
	ListCell *cell;

	if (!ap_own_job())
		return NIL;
	foreach(cell, custom_names(ap_own_job_row()))
	{
		const char *name = lfirst(cell);
		struct config_generic *setting;

		if (is_among(name, given))
			continue;
		setting = ap_find_setting(name);
		if (setting && setting->source == PGC_S_SESSION &&
			setting->context == PGC_USERSET)
			handed = list_append_unique_ptr(handed, setting);
	}
	return handed;
}

static bool
is_withheld(const char *name, const List *withheld)
{
	ListCell *cell;

	foreach(cell, withheld)
	{
		if (matches(name, ((const ApWithheld *) lfirst(cell))->name))
			return true;
	}
	return false;
}

/*
 * Adds the settings that the running job lacks to those withheld from a job
 * that it submits, unless the new job gets them.
 */
static List *
add_withheld_from_job(List *withheld, const List *settings,
					  const List *patterns)
{
	List *more = NIL;
	ListCell *cell;

	foreach(cell, ap_withheld_read(ap_own_job_row()))
	{
		const ApWithheld *setting = lfirst(cell);

		if (is_among(setting->name, settings) ||
			(setting->kind != AP_WITHHELD_AMONG_OTHERS &&
			 is_withheld(setting->name, withheld)))
			continue;
		more = ap_withheld_add(more, setting->name,
							   ruling(setting->name, patterns) < 0 ?
								   AP_WITHHELD_EXCLUDED :
								   setting->kind);
	}
	return list_concat(withheld, more);
}

/*
 * Returns all of a new job's settings but the basic ones, ending with those
 * that are given, and notes in its row which custom settings it lacks.
 */
static List *
capture_others(ApRow *row, const List *given)
{
	/* What the job's own session will be set to need not be carried. */
	GucSource first_source =
		GetUserId() == GetAuthenticatedUserId() ? PGC_S_CLIENT : PGC_S_USER;
	List *handed = settings_to_hand_on(given);
	List *settings = NIL;
	List *patterns = NIL;
	List *withheld = NIL;
	int count;
	struct config_generic **all;
	ListCell *cell;

	if (ap_inherit_settings[0] != '\0')
	{
		(void) SplitIdentifierString(pstrdup(ap_inherit_settings), ',',
									 &patterns);
		settings = add_setting(settings, INHERIT_SETTING, ap_inherit_settings);
	}
	foreach(cell, handed)
		settings = add_inherited(settings, lfirst(cell));

	all = patterns == NIL ? ap_changed_placeholders(&count) :
							ap_changed_settings(&count);
	for (int i = 0; i < count; i++)
	{
		const struct config_generic *setting = all[i];
		int verdict;

		if (setting->source < first_source ||
			setting->source == PGC_S_OVERRIDE ||
			is_among(setting->name, given) || list_member_ptr(handed, setting))
			continue;
		verdict = ruling(setting->name, patterns);
		if (verdict > 0 && setting->context >= PGC_SUSET &&
			!is_personal(setting->name))
			settings = add_inherited(settings, setting);
		else if ((setting->flags & GUC_CUSTOM_PLACEHOLDER) &&
				 GetConfigOption(setting->name, false, false)[0] != '\0')
			withheld = ap_withheld_add(withheld, setting->name,
									   verdict < 0 ? AP_WITHHELD_EXCLUDED :
													 AP_WITHHELD_UNLISTED);
	}

	settings = list_concat(settings, given);
	if (ap_own_job())
		withheld = add_withheld_from_job(withheld, settings, patterns);
	ap_withheld_store(row, withheld);
	return settings;
}

static void
store_others(ApRow *row, const List *settings)
{
	Datum *entries;

	row->nulls[JOB_SETTINGS] = true;
	if (settings == NIL)
		return;

	entries = palloc(sizeof(Datum) * list_length(settings));
	for (int i = 0; i < list_length(settings); i++)
		entries[i] = PointerGetDatum(list_nth(settings, i));
	ap_row_set(row, JOB_SETTINGS,
			   ap_texts_pack(list_length(settings), entries, NULL));
	ap_check_size("settings",
				  VARSIZE(DatumGetPointer(row->values[JOB_SETTINGS])),
				  AP_MAX_SETTINGS_BYTES);
}

/*
 * Fills in a new job's settings from this session's and from "given", which may
 * be NULL.  Fails if a given one is invalid or the current role may not set it,
 * or if they are too long.
 */
void
ap_environment_capture(ApRow *row, Jsonb *given)
{
	store_others(row,
				 capture_others(
					 row, given ? read_given(given, GetUserId(), NULL) : NIL));
	capture_basics(row);
}

/*
 * Merges "given" into a job's settings.  A null removes one; a basic setting
 * then has the value that the job inherited.  Fails if a setting is invalid or
 * the job's owner may not set it, or if they are too long.
 */
void
ap_environment_amend(ApRow *row, Jsonb *given)
{
	List *unset = NIL;
	List *added = read_given(given, ap_row_oid(row, JOB_OWNER), &unset);
	List *kept = NIL;
	List *withheld = NIL;
	ApTexts entries = entries_of(row);
	ListCell *cell;

	for (int i = 0; i < entries.count; i++)
	{
		Entry entry = read_entry(&entries, i);

		if (!is_among(entry.name, added) && !is_among(entry.name, unset))
			kept = add_setting(kept, entry.stored_name, entry.value);
	}
	store_others(row, list_concat(kept, added));

	foreach(cell, ap_withheld_read(row))
	{
		ApWithheld *setting = lfirst(cell);

		if (setting->kind == AP_WITHHELD_AMONG_OTHERS ||
			!is_among(setting->name, added))
			withheld = lappend(withheld, setting);
	}
	row->nulls[JOB_WITHHELD] = true;
	ap_withheld_store(row, withheld);
}

/* Returns a job's value of a basic setting. */
static const char *
stored_basic(const ApRow *row, int i)
{
	return ap_row_has(row, basics[i].column) ?
			   ap_row_text(row, basics[i].column) :
			   basics[i].omitted;
}

static void
apply_basics(const ApRow *row)
{
	for (int i = 0; i < (int) lengthof(basics); i++)
	{
		const char *value = stored_basic(row, i);

		if (strcmp(basic_value(i), value) != 0)
			SetConfigOption(basics[i].name, value, PGC_USERSET, PGC_S_CLIENT);
	}
}

/*
 * Puts a job's settings in force, and fails if one cannot be set.  Returns true
 * if it has set any but the basic ones.  Those others last only if the current
 * transaction commits, and then until the session is reset.
 */
bool
ap_environment_apply(const ApRow *row)
{
	bool guarded = ap_withheld_among_others(row) != NULL;
	ApTexts entries;

	/* There is no telling which policies read the missing settings. */
	if (guarded)
		SetConfigOption("row_security", "off", PGC_USERSET, PGC_S_SESSION);
	apply_basics(row);
	if (!ap_row_has(row, JOB_SETTINGS))
		return guarded;

	entries = entries_of(row);
	for (int i = 0; i < entries.count; i++)
	{
		Entry entry = read_entry(&entries, i);

		if (entry.stored_name[0] == UNPRIVILEGED)
			(void) set_config_option_ext(entry.name, entry.value, PGC_USERSET,
										 PGC_S_SESSION, InvalidOid,
										 GUC_ACTION_SET, true, ERROR, false);
		else
			(void) set_config_option(entry.name, entry.value, own_rights(),
									 PGC_S_SESSION, GUC_ACTION_SET, true, ERROR,
									 false);
	}
	return true;
}

/*
 * Returns all the settings that a job takes with it as a jsonb object.  Of two
 * with one name it shows the later, which is the one that takes effect.
 */
Datum
ap_environment_to_json(const ApRow *row)
{
	JsonbParseState *state = NULL;
	ApTexts entries = entries_of(row);

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < (int) lengthof(basics); i++)
		ap_json_push_member(&state, basics[i].name, stored_basic(row, i));

	for (int i = 0; i < entries.count; i++)
	{
		Entry entry = read_entry(&entries, i);
		const char *name = entry.name;

		for (int j = 0; j < (int) lengthof(basics); j++)
		{
			if (pg_strcasecmp(name, basics[j].name) == 0)
				name = basics[j].name;
		}
		ap_json_push_member(&state, name, entry.value);
	}
	return JsonbPGetDatum(
		JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}
