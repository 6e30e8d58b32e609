GRANT SELECT, INSERT, UPDATE, DELETE ON managed.models TO managed_models_user;

COMMENT ON TABLE managed.models IS 'The definitions. Changing one builds nothing until apply, and needs membership of its role.';
COMMENT ON COLUMN managed.models.name IS 'schema.table, each part quoted if it must be.';
COMMENT ON COLUMN managed.models.kind IS 'MANAGED, VIEW, FULL or EXTERNAL.';
COMMENT ON COLUMN managed.models.query IS 'One read-only SELECT; NULL for EXTERNAL.';
COMMENT ON COLUMN managed.models.physical_properties IS 'target_lag, refresh_mode, initialize, indexes and the other properties, as a JSON object.';
COMMENT ON COLUMN managed.models.clustered_by IS 'Expressions by which the rows are ordered and indexed.';
COMMENT ON COLUMN managed.models.description IS 'The comment on the view.';
COMMENT ON COLUMN managed.models.tags IS 'Labels.';
COMMENT ON COLUMN managed.models.role IS 'The role with whose rights the query runs.';
COMMENT ON COLUMN managed.models.catalog IS 'The first part of a three-part name: the database on Snowflake.';
COMMENT ON COLUMN managed.models.dialect IS 'The query''s language: postgres (the default) or snowflake.';
COMMENT ON COLUMN managed.models.enabled IS 'If false, plans treat the model as if it were not defined.';
COMMENT ON COLUMN managed.models.owner IS 'A label for whoever looks after the model; it gives no rights.';
COMMENT ON COLUMN managed.models.project IS 'A label for the project that the model belongs to.';
COMMENT ON COLUMN managed.models.stamp IS 'Any text; changing it forces a new version.';
COMMENT ON COLUMN managed.models.cron IS 'When a FULL model is reloaded; @daily by default.';
COMMENT ON COLUMN managed.models.cron_tz IS 'The time zone of cron; UTC by default.';
COMMENT ON COLUMN managed.models.depends_on IS 'Models that come before this one, besides those that its query reads.';
COMMENT ON COLUMN managed.models.columns IS 'Declared columns, each as "name type". The query''s are cast to them.';
COMMENT ON COLUMN managed.models.column_descriptions IS 'Comments on the view''s columns, by name. If set, column_comments is not used.';
COMMENT ON COLUMN managed.models.grain IS 'The columns that identify a row: the key of table_diff.';
COMMENT ON COLUMN managed.models.grains IS 'Several such keys, each as "a" or "(a, b)"; table_diff uses the first.';
COMMENT ON COLUMN managed.models."references" IS 'A label for the columns that join to other models.';
COMMENT ON COLUMN managed.models.table_format IS 'iceberg, for a dynamic Iceberg table on Snowflake.';
COMMENT ON COLUMN managed.models.grants IS 'Exactly who may read the view, as {"select": ["role"]}. If NULL, its privileges are left alone.';
COMMENT ON COLUMN managed.models.grants_target_layer IS 'virtual: grants are made on the views only.';
COMMENT ON COLUMN managed.models.audits IS 'Calls of audits, such as not_null(columns := (id)).';
COMMENT ON COLUMN managed.models.audit_definitions IS 'The model''s own audits, each as "AUDIT (name ...); SELECT ...".';
COMMENT ON COLUMN managed.models.start IS 'Kept for SQLMesh; no effect.';
COMMENT ON COLUMN managed.models."end" IS 'Kept for SQLMesh; no effect.';
COMMENT ON COLUMN managed.models.interval_unit IS 'Kept for SQLMesh; no effect.';
COMMENT ON COLUMN managed.models.retention IS 'Kept for SQLMesh; no effect. See the property data_retention_time_in_days.';
COMMENT ON COLUMN managed.models.allow_partials IS 'Kept for SQLMesh; no effect.';
COMMENT ON COLUMN managed.models.optimize_query IS 'Kept for SQLMesh; no effect.';
COMMENT ON COLUMN managed.models.formatting IS 'Kept for SQLMesh; no effect.';
COMMENT ON COLUMN managed.models.ignored_rules IS 'Kept for SQLMesh; no effect.';
COMMENT ON COLUMN managed.models.written_properties IS 'The properties in their written order and spelling. Follows physical_properties by itself.';
COMMENT ON COLUMN managed.models.column_comments IS 'The comments beside the columns in the query. Follows the query by itself.';
COMMENT ON COLUMN managed.models.frozen_where IS 'The predicate of the clause "frozen where", if it is in force in this database. Derived from physical_properties.';
COMMENT ON COLUMN managed.models.settings IS 'The settings that can change a result, as they stood when the query was defined. Set it to NULL to take the session''s.';

-- None of these functions pins search_path, because the caller's is part of a
-- definition.  The SQL that they run qualifies every name.

CREATE OR REPLACE FUNCTION managed_internal.check_model() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_check_model';
COMMENT ON FUNCTION managed_internal.check_model() IS 'Checks a definition and the right to change it, and pins its settings.';

CREATE OR REPLACE TRIGGER check_model BEFORE INSERT OR UPDATE OR DELETE ON managed.models
FOR EACH ROW EXECUTE FUNCTION managed_internal.check_model();

CREATE OR REPLACE FUNCTION managed.create_model(definition text) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_create_model_from_file';
COMMENT ON FUNCTION managed.create_model(text) IS 'Defines or redefines a model from a model file, and returns its name. Builds nothing until apply.';

CREATE OR REPLACE FUNCTION managed.create_model(
    name text, query text, target_lag text, refresh_mode text = 'AUTO', initialize text = 'ON_CREATE')
RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_create_model';
COMMENT ON FUNCTION managed.create_model(text, text, text, text, text) IS 'Defines or redefines a MANAGED model, and returns its name. Builds nothing until apply.';

CREATE OR REPLACE FUNCTION managed.drop_model(name text, if_exists boolean = false) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_drop_model';
COMMENT ON FUNCTION managed.drop_model(text, boolean) IS 'Removes a definition; the next plan shows the model as removed.';

CREATE OR REPLACE FUNCTION managed.export_model(model text) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_export_model';
COMMENT ON FUNCTION managed.export_model(text) IS 'The definition as a model file, which create_model reads back unchanged.';

CREATE OR REPLACE FUNCTION managed.load_models(archive text, prune boolean = false)
RETURNS TABLE (model text, change text, file text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_load_models';
COMMENT ON FUNCTION managed.load_models(text, boolean) IS 'Defines a model for each .sql file in the output of "tar ch FOLDER | base64". With prune, drops the other models that the caller may edit.';

REVOKE ALL ON FUNCTION
    managed_internal.check_model, managed.create_model(text), managed.create_model(text, text, text, text, text),
    managed.drop_model, managed.export_model, managed.load_models
FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    managed.create_model(text), managed.create_model(text, text, text, text, text),
    managed.drop_model, managed.export_model, managed.load_models
TO managed_models_user;
