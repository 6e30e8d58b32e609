-- No search_path is pinned: a name without a schema takes the caller's first.
CREATE OR REPLACE FUNCTION managed.snowflake_ddl(model text) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mm_sql_snowflake_ddl';
COMMENT ON FUNCTION managed.snowflake_ddl IS 'The statement that would create a model on Snowflake, under its own name.';
REVOKE ALL ON FUNCTION managed.snowflake_ddl FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.snowflake_ddl TO managed_models_user;
