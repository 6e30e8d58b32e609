-- Dropping the extension leaves no schema in the way of creating it again.
CREATE EXTENSION managed_models;
SELECT nspname FROM pg_namespace WHERE nspname LIKE 'managed\_%' ORDER BY nspname COLLATE "C";
DROP EXTENSION managed_models;
SELECT nspname FROM pg_namespace WHERE nspname LIKE 'managed\_%';
CREATE EXTENSION managed_models;
DROP EXTENSION managed_models;
