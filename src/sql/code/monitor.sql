-- Members of pg_monitor may look and nothing more, so the right to use the schema cannot be
-- what guards its functions.  at() and changes() stay open for users' views that call them;
-- they only read, and check the caller's rights to the model.
DO $$
DECLARE
    routine pg_catalog.regprocedure;
BEGIN
    FOR routine IN
        SELECT oid FROM pg_catalog.pg_proc
        WHERE pronamespace = 'managed'::pg_catalog.regnamespace AND proname NOT IN ('at', 'changes')
          AND pg_catalog.has_function_privilege('public', oid, 'EXECUTE')
    LOOP
        EXECUTE pg_catalog.format('REVOKE ALL ON ROUTINE %1$s FROM PUBLIC;'
                                  ' GRANT EXECUTE ON ROUTINE %1$s TO managed_models_user', routine);
    END LOOP;
END
$$;

GRANT USAGE ON SCHEMA managed TO pg_monitor;
GRANT SELECT ON managed.status, managed.overview, managed.stats, managed_internal.health TO pg_monitor;
GRANT EXECUTE ON FUNCTION managed.health, managed_internal.current_at, managed_internal.worker_state,
    managed_internal.target_is_paused TO pg_monitor;
