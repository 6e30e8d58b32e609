-- Comes last, since it goes over all that the other files have made.

-- Default privileges are meant for an application's objects.  Here they would open the change
-- logs of every source, and TRIGGER on managed.models would run code as whoever edits one.
DO $$
DECLARE
    extension pg_catalog.pg_extension := (SELECT e FROM pg_catalog.pg_extension e WHERE extname = 'managed_models');
    statement text;
BEGIN
    FOR statement IN
        WITH object (kind, name, acl, is_private, wanted, defaults) AS (
            SELECT 'TABLE', oid::regclass::text, relacl, relnamespace <> extension.extnamespace AND relkind <> 'v',
                   CASE WHEN oid = 'managed.models'::regclass THEN '{SELECT,INSERT,UPDATE,DELETE}'::text[]
                        WHEN relkind = 'v' THEN '{SELECT}' ELSE '{}' END, 'r'
            FROM pg_class WHERE relnamespace IN (extension.extnamespace, 'managed_internal'::regnamespace)
          UNION ALL
            SELECT 'ROUTINE', oid::regprocedure::text, proacl, false, '{EXECUTE}', 'f'
            FROM pg_proc WHERE pronamespace IN (extension.extnamespace, 'managed_internal'::regnamespace)
          UNION ALL
            SELECT 'SCHEMA', nspname, nspacl, false, '{USAGE}', 'n'
            FROM pg_namespace WHERE nspname IN ('managed', 'managed_internal', 'managed_data')
        )
        SELECT DISTINCT format('REVOKE %s ON %s %s FROM %s CASCADE', a.privilege_type, o.kind, o.name,
                               CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM object o, aclexplode(o.acl) a,
             LATERAL (SELECT a.grantee IN ('managed_models_user'::regrole, 'pg_monitor'::regrole)
                             OR a.grantee = 0 AND (o.kind = 'ROUTINE' OR o.kind = 'SCHEMA' AND o.name <> 'managed')
                     ) grantee (is_ours)
        WHERE a.grantee <> a.grantor
          AND CASE WHEN is_ours THEN a.privilege_type <> ALL (o.wanted)
                                     OR a.grantee = 'pg_monitor'::regrole AND o.name = 'managed.models'::regclass::text
                   ELSE EXISTS (SELECT FROM pg_default_acl d, aclexplode(d.defaclacl) given
                                WHERE d.defaclrole = a.grantor AND given.grantee = a.grantee
                                  AND (d.defaclobjtype = o.defaults::"char" OR o.is_private AND d.defaclobjtype = 'S'))
                        OR o.is_private AND a.privilege_type <> 'SELECT' END
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- pg_dump reads these tables and sequences whoever runs it.
GRANT USAGE ON SCHEMA managed TO pg_database_owner;
DO $$
DECLARE
    dumped regclass;
BEGIN
    FOR dumped IN SELECT unnest(extconfig) FROM pg_catalog.pg_extension WHERE extname = 'managed_models' LOOP
        EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', dumped);
    END LOOP;
END
$$;
