CREATE OR REPLACE FUNCTION managed_internal.worker_state(
    OUT preloaded boolean, OUT launcher_pid integer, OUT refused_at timestamptz, OUT library_version text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_worker_state';
COMMENT ON FUNCTION managed_internal.worker_state IS 'Whether the launcher runs, and when it last found no free process.';
REVOKE ALL ON FUNCTION managed_internal.worker_state FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_internal.worker_state TO managed_models_user;

-- A preloaded library stays in memory after "make install" has replaced its file.
DO $$
DECLARE
    loaded text := (managed_internal.worker_state()).library_version;
    wanted text := (SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'managed_models');
BEGIN
    IF loaded <> wanted THEN
        RAISE 'cannot install version % of managed_models while the library of version % is loaded', wanted, loaded
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = 'Restart the server, or reconnect if the library is not preloaded, and try again.';
    END IF;
END
$$;
