CREATE OR REPLACE FUNCTION managed.wait_for(
    model text, instant timestamptz DEFAULT pg_catalog.clock_timestamp(), environment text DEFAULT 'prod',
    timeout interval DEFAULT '30 seconds')
RETURNS timestamptz
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_wait_for';
COMMENT ON FUNCTION managed.wait_for IS 'Has the worker bring a model to an instant, waits, and returns its data timestamp.';
REVOKE ALL ON FUNCTION managed.wait_for FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.wait_for TO managed_models_user;
