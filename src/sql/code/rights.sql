-- Views call these two, for whoever reads them.

CREATE OR REPLACE FUNCTION managed_internal.require_reader(version_id bigint, lens_name text) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'mm_sql_require_reader';
COMMENT ON FUNCTION managed_internal.require_reader IS 'Raises an error unless the role of a lens may still read the version behind it.';

CREATE OR REPLACE FUNCTION managed_internal.require_prod_reader(model text, environment text) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'mm_sql_require_prod_reader';
COMMENT ON FUNCTION managed_internal.require_prod_reader IS 'Raises an error if an environment has its grants from prod, where the caller has lost them.';
