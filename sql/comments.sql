--
-- Every object of the extension has a comment, so that psql is a manual.
--

-- Array types and the row types of relations are members from PostgreSQL 17
-- on, but are described by what they belong to.
SELECT count(*) > 50 AS found_members,
       array_agg(pg_describe_object(classid, objid, 0))
         FILTER (WHERE description IS NULL) AS without_comment
FROM pg_depend member
LEFT JOIN pg_description ON (classoid, objoid, pg_description.objsubid) = (classid, objid, 0)
WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
  AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'asyncpool')
  AND NOT EXISTS (SELECT FROM pg_depend part
                  WHERE (part.classid, part.objid) = (member.classid, member.objid)
                    AND part.classid = 'pg_type'::regclass AND part.deptype = 'i');

SELECT obj_description(oid, 'pg_extension') IS NOT NULL AS extension_has_comment
FROM pg_extension WHERE extname = 'asyncpool';
