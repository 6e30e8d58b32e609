-- Made once, like tables, but after the functions that they name.

CREATE EVENT TRIGGER managed_models_uninstall ON ddl_command_start WHEN TAG IN ('DROP EXTENSION')
EXECUTE FUNCTION managed_internal.before_drop_extension();

CREATE FOREIGN DATA WRAPPER managed_snowflake VALIDATOR managed_internal.validate_target;
COMMENT ON FOREIGN DATA WRAPPER managed_snowflake IS 'Snowflake accounts as targets for models.';
GRANT USAGE ON FOREIGN DATA WRAPPER managed_snowflake TO managed_models_user;
