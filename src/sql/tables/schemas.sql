-- The logs and the catalog must not end up in a tablespace that the session has chosen for other work.
SET LOCAL default_tablespace = '';

-- Roles belong to the cluster, so another database may have made this one, or be making it now.
DO $$
BEGIN
    CREATE ROLE managed_models_user NOLOGIN;
EXCEPTION WHEN duplicate_object OR unique_violation THEN
    NULL;
END
$$;

CREATE SCHEMA managed_internal;
COMMENT ON SCHEMA managed_internal IS 'Catalog and helper functions of managed_models; not an interface.';

-- Tables in here belong to the roles of their models, but only the extension
-- creates them, so nobody can plant one under a name that it is about to use.
CREATE SCHEMA managed_data;
COMMENT ON SCHEMA managed_data IS 'Physical tables of models, and the stages behind them.';

GRANT USAGE ON SCHEMA managed TO managed_models_user;
GRANT USAGE ON SCHEMA managed_internal, managed_data TO PUBLIC;
