-- Makes way for a function that has gained arguments: beside the old one, calls would
-- be ambiguous.  If a user's view calls the old one, it moves out of the interface and
-- out of the extension, so that a dump of the view has it too.  Its C symbol must
-- therefore go on taking the old number of arguments.
CREATE PROCEDURE managed_internal.retire(old regprocedure)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('DROP FUNCTION %s', old);
EXCEPTION WHEN dependent_objects_still_exist THEN
    EXECUTE format('ALTER EXTENSION managed_models DROP FUNCTION %s', old);
    EXECUTE format('ALTER FUNCTION %s SET SCHEMA managed_internal', old);
    EXECUTE format('ALTER FUNCTION %s DEPENDS ON EXTENSION managed_models', old);
END
$$;
