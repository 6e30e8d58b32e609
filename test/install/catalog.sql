-- All that the extension has installed, a row of text for each fact, with no OIDs.
WITH member AS (
    SELECT classid, objid FROM pg_depend
    WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'managed_models')
), relation AS (
    SELECT c.* FROM pg_class c JOIN member ON (classid, objid) = ('pg_class'::regclass, c.oid)
), acl (classid, objid, items) AS (
    SELECT tableoid, oid, coalesce(relacl, acldefault('r', relowner)) FROM pg_class
    UNION ALL SELECT tableoid, oid, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
    UNION ALL SELECT tableoid, oid, nspacl FROM pg_namespace
    UNION ALL SELECT tableoid, oid, typacl FROM pg_type
    UNION ALL SELECT tableoid, oid, fdwacl FROM pg_foreign_data_wrapper
)
SELECT concat('member ', pg_describe_object(classid, objid, 0)) FROM member
UNION ALL
SELECT concat('comment ', pg_describe_object(classid, objid, objsubid), ' ', description)
FROM member JOIN pg_description ON (classoid, objoid) = (classid, objid)
UNION ALL
SELECT concat('right ', pg_describe_object(classid, objid, 0), ' ', unnest(items))
FROM member JOIN acl USING (classid, objid)
UNION ALL
-- pg_dump leaves out the rights that are recorded here.
SELECT concat('initial right ', pg_describe_object(classid, objid, objsubid), ' ', unnest(initprivs))
FROM member JOIN pg_init_privs ON (classoid, objoid) = (classid, objid)
UNION ALL
SELECT CASE prokind WHEN 'a' THEN (SELECT a::text FROM pg_aggregate a WHERE aggfnoid = p.oid)
                    ELSE pg_get_functiondef(p.oid) END
FROM pg_proc p JOIN member ON (classid, objid) = ('pg_proc'::regclass, p.oid)
UNION ALL
SELECT concat_ws(' ', 'relation', oid::regclass, relkind, relpersistence, relreplident, relrowsecurity, reloptions,
                 CASE relkind WHEN 'v' THEN pg_get_viewdef(oid) END)
FROM relation
UNION ALL
SELECT concat_ws(' ', 'column', r.oid::regclass, row_number() OVER (PARTITION BY r.oid ORDER BY attnum), attname,
                 format_type(atttypid, atttypmod), attnotnull, attstorage, attacl, pg_get_expr(adbin, adrelid))
FROM relation r
JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
UNION ALL
SELECT concat_ws(' ', 'field', t.oid::regtype, attnum, attname, atttypid::regtype, col_description(typrelid, attnum))
FROM pg_type t
JOIN member ON (classid, objid) = ('pg_type'::regclass, t.oid)
JOIN pg_class c ON c.oid = typrelid AND relkind = 'c'
JOIN pg_attribute ON attrelid = typrelid
UNION ALL
SELECT pg_get_indexdef(indexrelid) FROM relation JOIN pg_index ON indrelid = oid
UNION ALL
SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(c.oid))
FROM relation r JOIN pg_constraint c ON conrelid = r.oid
UNION ALL
SELECT concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled)
FROM relation r JOIN pg_trigger t ON tgrelid = r.oid AND NOT tgisinternal
UNION ALL
SELECT concat_ws(' ', 'policy', polrelid::regclass, polname, polcmd, pg_get_expr(polqual, polrelid))
FROM relation r JOIN pg_policy ON polrelid = r.oid
UNION ALL
SELECT concat_ws(' ', 'sequence', seqrelid::regclass, seqtypid::regtype, seqmax)
FROM relation JOIN pg_sequence ON seqrelid = oid
UNION ALL
SELECT concat_ws(' ', 'event trigger', evtname, evtevent, evtfoid::regproc, evtenabled, evttags) FROM pg_event_trigger
UNION ALL
SELECT concat_ws(' ', 'dumped', unnest(extconfig)::regclass, unnest(extcondition))
FROM pg_extension WHERE extname = 'managed_models'
