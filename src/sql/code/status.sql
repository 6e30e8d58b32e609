CREATE OR REPLACE FUNCTION managed_internal.current_at(version_id bigint, refreshed_at timestamptz)
RETURNS timestamptz
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mm_sql_current_at';
COMMENT ON FUNCTION managed_internal.current_at IS 'The data timestamp of a version, as far as probes have advanced it since its last refresh.';
REVOKE ALL ON FUNCTION managed_internal.current_at FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_internal.current_at TO managed_models_user;

CREATE OR REPLACE FUNCTION managed_internal.wake_worker() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_wake_worker';
COMMENT ON FUNCTION managed_internal.wake_worker IS 'Has a worker look at this database when the transaction commits.';
REVOKE ALL ON FUNCTION managed_internal.wake_worker FROM PUBLIC;

CREATE OR REPLACE TRIGGER wake_worker AFTER INSERT OR UPDATE ON managed_internal.versions
FOR EACH STATEMENT EXECUTE FUNCTION managed_internal.wake_worker();
ALTER TABLE managed_internal.versions ENABLE ALWAYS TRIGGER wake_worker;

-- Suspension reaches every descendant.  A failure holds back only those that
-- share the version's data timestamp, so it does not pass through a FULL model.
CREATE OR REPLACE VIEW managed_internal.troubles AS
WITH RECURSIVE trouble (version_id, kind, cause_id, suspends) AS (
    SELECT v.id, v.kind, v.id, v.suspended OR managed_internal.too_many_failures(p.failures)
    FROM managed_internal.versions v
    JOIN managed_internal.progress p ON p.version_id = v.id
    WHERE v.retired_at IS NULL AND (v.suspended OR p.last_error IS NOT NULL OR managed_internal.too_many_failures(p.failures))
  UNION
    SELECT child.id, child.kind, t.cause_id, t.suspends
    FROM trouble t
    JOIN managed_internal.versions child ON t.version_id = ANY (child.parents)
    WHERE child.retired_at IS NULL AND NOT child.preview AND (t.suspends OR t.kind <> 'FULL')
)
SELECT DISTINCT ON (version_id) version_id, cause_id, suspends
FROM trouble
ORDER BY version_id, suspends DESC, cause_id;
COMMENT ON VIEW managed_internal.troubles IS 'The versions that are failing or suspended, each with the one furthest upstream that is to blame.';

-- An error can quote the rows that caused it.
CREATE OR REPLACE VIEW managed_internal.error_rights AS
SELECT v.id AS version_id,
       coalesce(pg_catalog.pg_has_role(coalesce(r.oid, owner.nspowner), 'USAGE'), false) AS visible,
       pg_catalog.format('(shown only to members of role %I)', v.definition ->> 'role') AS placeholder
FROM managed_internal.versions v
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = v.definition ->> 'role'
JOIN pg_catalog.pg_namespace owner ON owner.nspname = 'managed_internal';
COMMENT ON VIEW managed_internal.error_rights IS 'Whether the current user may read the errors of each version.';

CREATE OR REPLACE VIEW managed_internal.version_status AS
SELECT v.id AS version_id,
       CASE WHEN v.preview THEN 'preview'
            WHEN t.suspends THEN 'suspended'
            WHEN t.cause_id IS NOT NULL THEN 'failing'
            WHEN v.kind <> 'VIEW' AND p.data_timestamp IS NULL THEN 'uninitialized'
            ELSE 'active' END AS state,
       CASE WHEN v.kind <> 'VIEW' THEN managed_internal.current_at(v.id, p.data_timestamp) END AS data_timestamp,
       p.last_changed_at, p.refresh_mode, p.refresh_mode_reason, p.failures, t.cause_id,
       CASE WHEN p.last_error IS NULL AND blamed.last_error IS NOT NULL
                THEN pg_catalog.format('upstream model %s failed', cause.model)
            WHEN p.last_error IS NULL OR e.visible THEN p.last_error
            ELSE e.placeholder END AS last_error,
       c.oid::pg_catalog.regclass AS physical_table
FROM managed_internal.versions v
JOIN managed_internal.progress p ON p.version_id = v.id
JOIN managed_internal.error_rights e ON e.version_id = v.id
LEFT JOIN managed_internal.troubles t ON t.version_id = v.id
LEFT JOIN managed_internal.versions cause ON cause.id = t.cause_id
LEFT JOIN managed_internal.progress blamed ON blamed.version_id = t.cause_id
LEFT JOIN pg_catalog.pg_class c
    ON c.relname = v.relation AND c.relnamespace = pg_catalog.to_regnamespace('managed_data');
COMMENT ON VIEW managed_internal.version_status IS 'The state of each version, as the current user may see it.';

CREATE OR REPLACE VIEW managed.status AS
SELECT p.model, p.environment, p.kind, p.version,
       coalesce(s.state, 'active') AS state,
       CASE WHEN p.kind = 'MANAGED' THEN p.definition -> 'physical_properties' ->> 'target_lag' END AS target_lag,
       pg_catalog.date_trunc('milliseconds', pg_catalog.clock_timestamp() - s.data_timestamp) AS lag,
       s.data_timestamp, s.last_changed_at, s.refresh_mode, s.refresh_mode_reason, s.last_error, s.physical_table,
       CASE WHEN a.heard_at IS NOT NULL THEN pg_catalog.date_trunc(
           'milliseconds', pg_catalog.clock_timestamp() - least(s.data_timestamp, a.heard_at)) END AS source_lag
FROM managed_internal.local_pointers p
LEFT JOIN managed_internal.version_status s USING (version_id)
LEFT JOIN managed_internal.source_ages() a USING (version_id)
ORDER BY p.environment <> 'prod', p.environment, p.model;
GRANT SELECT ON managed.status TO managed_models_user;

COMMENT ON VIEW managed.status IS 'How each model is doing, in each environment of this database.';
COMMENT ON COLUMN managed.status.model IS 'The name of the model.';
COMMENT ON COLUMN managed.status.environment IS 'The environment that points at it.';
COMMENT ON COLUMN managed.status.kind IS 'MANAGED, VIEW, FULL or EXTERNAL.';
COMMENT ON COLUMN managed.status.version IS 'The version, which names the physical table.';
COMMENT ON COLUMN managed.status.state IS 'active, uninitialized, preview, failing or suspended.';
COMMENT ON COLUMN managed.status.target_lag IS 'The lag that this environment asks for: an interval, or DOWNSTREAM.';
COMMENT ON COLUMN managed.status.lag IS 'The time since the data timestamp.';
COMMENT ON COLUMN managed.status.data_timestamp IS 'The latest instant at which the table is known to have equalled its query.';
COMMENT ON COLUMN managed.status.last_changed_at IS 'The data timestamp of the last refresh that changed a row.';
COMMENT ON COLUMN managed.status.refresh_mode IS 'INCREMENTAL or FULL.';
COMMENT ON COLUMN managed.status.refresh_mode_reason IS 'Why the model is not refreshed incrementally.';
COMMENT ON COLUMN managed.status.last_error IS 'Why the last scheduled refresh failed; shown only to members of the model''s role.';
COMMENT ON COLUMN managed.status.physical_table IS 'The table or view behind the environment''s view.';
COMMENT ON COLUMN managed.status.source_lag IS 'The lag or, if longer, the time since a publisher of its sources was heard from; null if they have none.';

CREATE OR REPLACE VIEW managed.refresh_history AS
SELECT v.model, v.version, h.trigger, h.action, h.state, h.reason, h.data_timestamp, h.started_at, h.duration,
       h.rows_inserted, h.rows_deleted,
       CASE WHEN h.error IS NULL OR h.state = 'UPSTREAM_FAILED' OR e.visible THEN h.error
            ELSE e.placeholder END AS error
FROM managed_internal.history h
JOIN managed_internal.versions v ON v.id = h.version_id
JOIN managed_internal.error_rights e ON e.version_id = h.version_id
ORDER BY h.id;
GRANT SELECT ON managed.refresh_history TO managed_models_user;

COMMENT ON VIEW managed.refresh_history IS 'The latest refreshes of each version, oldest first. Scheduled ones that found no changes are left out.';
COMMENT ON COLUMN managed.refresh_history.model IS 'The name of the model.';
COMMENT ON COLUMN managed.refresh_history.version IS 'The version that was refreshed.';
COMMENT ON COLUMN managed.refresh_history.trigger IS 'CREATION, SCHEDULED or MANUAL.';
COMMENT ON COLUMN managed.refresh_history.action IS 'NO_DATA, INCREMENTAL, FULL or REINITIALIZE; null unless it succeeded.';
COMMENT ON COLUMN managed.refresh_history.state IS 'SUCCEEDED, FAILED or UPSTREAM_FAILED.';
COMMENT ON COLUMN managed.refresh_history.reason IS 'Why that action was chosen.';
COMMENT ON COLUMN managed.refresh_history.data_timestamp IS 'The instant that the table was brought to.';
COMMENT ON COLUMN managed.refresh_history.started_at IS 'When the refresh began.';
COMMENT ON COLUMN managed.refresh_history.duration IS 'How long it took.';
COMMENT ON COLUMN managed.refresh_history.rows_inserted IS 'Rows added to the table; an updated row counts here and as deleted.';
COMMENT ON COLUMN managed.refresh_history.rows_deleted IS 'Rows removed from the table.';
COMMENT ON COLUMN managed.refresh_history.error IS 'Why it failed; shown only to members of the model''s role.';

CREATE OR REPLACE VIEW managed.overview AS
SELECT model, environment, state, pg_catalog.date_trunc('second', lag) AS lag, target_lag,
       refresh_mode AS mode
FROM managed.status;
GRANT SELECT ON managed.overview TO managed_models_user;

COMMENT ON VIEW managed.overview IS 'As much of managed.status as fits a terminal.';
COMMENT ON COLUMN managed.overview.model IS 'The name of the model.';
COMMENT ON COLUMN managed.overview.environment IS 'The environment that points at it.';
COMMENT ON COLUMN managed.overview.state IS 'active, uninitialized, preview, failing or suspended.';
COMMENT ON COLUMN managed.overview.lag IS 'How far it is behind its sources, in whole seconds.';
COMMENT ON COLUMN managed.overview.target_lag IS 'How far it may be.';
COMMENT ON COLUMN managed.overview.mode IS 'The refresh mode: INCREMENTAL or FULL.';
