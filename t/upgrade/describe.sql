-- Prints all that the catalogs hold about the extension, without any OID.

WITH extension AS (
	SELECT * FROM pg_extension WHERE extname = 'asyncpool'),
relation AS (
	SELECT oid::regclass AS id, * FROM pg_class WHERE relnamespace = 'asyncpool'::regnamespace),
line (line) AS (
	SELECT format('extension %s', ROW(extversion, extrelocatable, extconfig::regclass[], extcondition))
	FROM extension
	UNION ALL
	SELECT format('member %s', ROW(pg_describe_object(classid, objid, 0), description))
	FROM pg_depend LEFT JOIN pg_description ON (classoid, objoid, pg_description.objsubid) = (classid, objid, 0)
	WHERE deptype = 'e' AND refobjid = (SELECT oid FROM extension)
	UNION ALL
	SELECT format('initial privileges %s', ROW(pg_describe_object(classoid, objoid, objsubid), initprivs))
	FROM pg_init_privs WHERE privtype = 'e'
	UNION ALL
	SELECT format('routine %s', ROW(translate(pg_get_functiondef(oid), E'\n', ' '), proowner::regrole, proacl))
	FROM pg_proc WHERE pronamespace = 'asyncpool'::regnamespace AND prokind <> 'a'
	UNION ALL
	SELECT format('type %s', ROW(typname, typtype, typlen, typbyval, typalign, typstorage, typcategory,
		typinput, typoutput, typreceive, typsend, typbasetype::regtype, typowner::regrole, typacl))
	FROM pg_type WHERE typnamespace = 'asyncpool'::regnamespace
	UNION ALL
	SELECT format('cast %s', ROW(castsource::regtype, casttarget::regtype, castfunc::regprocedure,
		castcontext, castmethod))
	FROM pg_cast WHERE oid >= 16384
	UNION ALL
	SELECT format('relation %s', ROW(id, relkind, relpersistence, relreplident, reloptions, relowner::regrole,
		relacl, translate(pg_get_viewdef(oid), E'\n', ' '), pg_get_indexdef(oid)))
	FROM relation
	UNION ALL
	SELECT format('column %s', ROW(id, attnum, attname, format_type(atttypid, atttypmod), attnotnull,
		attcollation::regcollation, attstorage, attacl, pg_get_expr(adbin, adrelid), col_description(id, attnum)))
	FROM relation JOIN pg_attribute ON attrelid = id AND attnum > 0
	LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
	UNION ALL
	SELECT format('constraint %s', ROW(conrelid::regclass, conname, pg_get_constraintdef(oid)))
	FROM pg_constraint WHERE connamespace = 'asyncpool'::regnamespace
	UNION ALL
	SELECT format('trigger %s', ROW(pg_get_triggerdef(t.oid), tgenabled))
	FROM pg_trigger t JOIN relation ON tgrelid = id
	UNION ALL
	SELECT format('event trigger %s', ROW(evtname, evtevent, evtfoid::regproc, evtenabled, evttags))
	FROM pg_event_trigger
	UNION ALL
	-- The seed is meant to differ.
	SELECT format('sequence %s', ROW(id, CASE WHEN relname <> 'origin_seed' THEN seqstart END,
		seqincrement, seqmin, seqmax, seqcache, seqcycle))
	FROM pg_sequence JOIN relation ON seqrelid = id)
SELECT line FROM line ORDER BY line;
