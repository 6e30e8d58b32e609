-- Made once, like tables, but after the functions that they name.

CREATE EVENT TRIGGER managed_models_before_migration ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'DROP TABLE', 'DROP FOREIGN TABLE', 'DROP VIEW',
             'DROP MATERIALIZED VIEW', 'DROP TYPE', 'DROP DOMAIN', 'DROP FUNCTION', 'DROP SCHEMA')
EXECUTE FUNCTION managed_internal.before_migration();

CREATE EVENT TRIGGER managed_models_after_migration ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'DROP TABLE', 'DROP FOREIGN TABLE', 'DROP VIEW',
             'DROP MATERIALIZED VIEW', 'DROP TYPE', 'DROP DOMAIN', 'DROP FUNCTION', 'DROP SCHEMA',
             'CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE FOREIGN TABLE', 'CREATE VIEW',
             'CREATE MATERIALIZED VIEW', 'CREATE FUNCTION', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER SCHEMA')
EXECUTE FUNCTION managed_internal.after_migration();
