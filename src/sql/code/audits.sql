CREATE OR REPLACE VIEW managed.audit_results AS
SELECT model, environment, version, audit, arguments, blocking, offending_rows, audited_at
FROM managed_internal.audit_results
ORDER BY id;
GRANT SELECT ON managed.audit_results TO managed_models_user;

COMMENT ON VIEW managed.audit_results IS 'The last 1,000 results of each model''s audits, oldest first. A deployment that an audit stopped leaves none.';
COMMENT ON COLUMN managed.audit_results.model IS 'The name of the model.';
COMMENT ON COLUMN managed.audit_results.environment IS 'The environment in which it was audited.';
COMMENT ON COLUMN managed.audit_results.version IS 'The version that was audited.';
COMMENT ON COLUMN managed.audit_results.audit IS 'The name of the audit.';
COMMENT ON COLUMN managed.audit_results.arguments IS 'Its arguments, as the model''s header has them.';
COMMENT ON COLUMN managed.audit_results.blocking IS 'Whether a failure stops a deployment.';
COMMENT ON COLUMN managed.audit_results.offending_rows IS 'How many rows the audit found; zero if it passed.';
COMMENT ON COLUMN managed.audit_results.audited_at IS 'When it ran.';

CREATE OR REPLACE FUNCTION managed.audit(model text, environment text = 'prod')
RETURNS TABLE (audit text, arguments text, blocking boolean, offending_rows bigint, passed boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_audit';
COMMENT ON FUNCTION managed.audit IS 'Runs the audits of a deployed model on its rows as they stand; a row for each.';

CREATE OR REPLACE FUNCTION managed.lineage(environment text = 'prod', format text = 'tree') RETURNS SETOF text
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_lineage';
COMMENT ON FUNCTION managed.lineage IS 'The models of an environment and their sources, with state and lag, as lines of a tree or of a mermaid chart.';

REVOKE ALL ON FUNCTION managed.audit, managed.lineage FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.audit, managed.lineage TO managed_models_user;
