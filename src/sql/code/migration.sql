CREATE OR REPLACE FUNCTION managed_internal.before_migration() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_before_migration';
COMMENT ON FUNCTION managed_internal.before_migration IS 'Lets go of the views, hidden columns and superseded tables that would block a command.';

CREATE OR REPLACE FUNCTION managed_internal.after_migration() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_after_migration';
COMMENT ON FUNCTION managed_internal.after_migration IS 'Gives VIEW models their sources again, and refuses a change that a model could not follow.';

REVOKE ALL ON FUNCTION managed_internal.before_migration, managed_internal.after_migration FROM PUBLIC;

CREATE OR REPLACE FUNCTION managed_internal.refuse_detached(model text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE 'model "%" has lost something that its query reads', model USING
        ERRCODE = 'object_not_in_prerequisite_state',
        HINT = format('managed.refresh(%L) says what, or restores the model if that is back.', model);
END
$$;
COMMENT ON FUNCTION managed_internal.refuse_detached IS 'Stands for the query of a VIEW version whose source has been dropped or altered.';
