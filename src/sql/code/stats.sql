-- A rollback returns to a version whose refreshes were counted once already, and a promotion
-- to one that another environment refreshed.  So what the new version brings is taken off,
-- unless this very deployment built it.
CREATE OR REPLACE FUNCTION managed_internal.carry_counts() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        DELETE FROM managed_internal.carried_counts WHERE (environment, model) = (OLD.environment, OLD.model);
        RETURN NULL;
    END IF;
    INSERT INTO managed_internal.carried_counts AS c
    SELECT OLD.environment, OLD.model, sum(sign * p.refreshes), sum(sign * p.full_refreshes),
           sum(sign * p.failed_refreshes), sum(sign * p.refresh_time),
           sum(sign * p.rows_inserted), sum(sign * p.rows_deleted)
    FROM (VALUES (OLD.snapshot_id, 1), (NEW.snapshot_id, -1)) AS move (snapshot_id, sign)
    JOIN managed_internal.snapshots s ON s.id = move.snapshot_id
    JOIN managed_internal.versions v USING (version, preview)
    JOIN managed_internal.progress p ON p.version_id = v.id
    WHERE sign = 1 OR v.created_at <> now()
       OR (v.version, v.preview) = (SELECT version, preview FROM managed_internal.snapshots WHERE id = OLD.snapshot_id)
    HAVING count(*) > 0
    ON CONFLICT (environment, model) DO UPDATE
    SET refreshes = c.refreshes + excluded.refreshes, full_refreshes = c.full_refreshes + excluded.full_refreshes,
        failed_refreshes = c.failed_refreshes + excluded.failed_refreshes,
        refresh_time = c.refresh_time + excluded.refresh_time,
        rows_inserted = c.rows_inserted + excluded.rows_inserted, rows_deleted = c.rows_deleted + excluded.rows_deleted;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION managed_internal.carry_counts IS 'Keeps the counters of managed.stats rising when a pointer moves.';
REVOKE ALL ON FUNCTION managed_internal.carry_counts FROM PUBLIC;

CREATE OR REPLACE TRIGGER carry_counts AFTER UPDATE OF snapshot_id OR DELETE ON managed_internal.pointers
FOR EACH ROW WHEN (OLD.target = '') EXECUTE FUNCTION managed_internal.carry_counts();
ALTER TABLE managed_internal.pointers ENABLE ALWAYS TRIGGER carry_counts;

CREATE OR REPLACE FUNCTION managed_internal.pending_bytes(version_id bigint) RETURNS bigint
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mm_sql_pending_bytes';
COMMENT ON FUNCTION managed_internal.pending_bytes IS 'How much of the change logs a version has yet to apply.';
REVOKE ALL ON FUNCTION managed_internal.pending_bytes FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_internal.pending_bytes TO managed_models_user, pg_monitor;

CREATE OR REPLACE VIEW managed.stats AS
SELECT l.model, l.environment,
       coalesce(p.refreshes, 0) + coalesce(c.refreshes, 0) AS refreshes,
       coalesce(p.full_refreshes, 0) + coalesce(c.full_refreshes, 0) AS full_refreshes,
       coalesce(p.failed_refreshes, 0) + coalesce(c.failed_refreshes, 0) AS failures,
       pg_catalog.date_part('epoch', coalesce(p.refresh_time, '0') + coalesce(c.refresh_time, '0')) AS refresh_seconds,
       coalesce(p.rows_inserted, 0) + coalesce(c.rows_inserted, 0) AS rows_inserted,
       coalesce(p.rows_deleted, 0) + coalesce(c.rows_deleted, 0) AS rows_deleted,
       pg_catalog.date_part('epoch', pg_catalog.clock_timestamp() - s.data_timestamp) AS lag_seconds,
       pg_catalog.date_part('epoch', l.target_lag) AS target_lag_seconds,
       coalesce(managed_internal.pending_bytes(l.version_id), 0) AS pending_bytes,
       coalesce(pg_catalog.pg_total_relation_size(s.physical_table), 0) AS table_bytes
FROM managed_internal.local_pointers l
LEFT JOIN managed_internal.version_status s USING (version_id)
LEFT JOIN managed_internal.progress p USING (version_id)
LEFT JOIN managed_internal.carried_counts c USING (environment, model)
ORDER BY l.environment <> 'prod', l.environment, l.model;
GRANT SELECT ON managed.stats TO managed_models_user;

COMMENT ON VIEW managed.stats IS 'Numbers for a monitoring system, for each model in each environment. The counters only rise.';
COMMENT ON COLUMN managed.stats.model IS 'The name of the model.';
COMMENT ON COLUMN managed.stats.environment IS 'The environment that points at it.';
COMMENT ON COLUMN managed.stats.refreshes IS 'Counts the refreshes that succeeded, less the scheduled ones that found no changes.';
COMMENT ON COLUMN managed.stats.full_refreshes IS 'Counts those of them that were FULL or REINITIALIZE.';
COMMENT ON COLUMN managed.stats.failures IS 'Counts the scheduled refreshes that were recorded as FAILED.';
COMMENT ON COLUMN managed.stats.refresh_seconds IS 'Counts the time that the refreshes took.';
COMMENT ON COLUMN managed.stats.rows_inserted IS 'Counts the rows that came; an updated row counts here and as deleted.';
COMMENT ON COLUMN managed.stats.rows_deleted IS 'Counts the rows that went.';
COMMENT ON COLUMN managed.stats.lag_seconds IS 'The time since the data timestamp; null if there is none.';
COMMENT ON COLUMN managed.stats.target_lag_seconds IS 'The lag that this environment asks for; null if none, or DOWNSTREAM.';
COMMENT ON COLUMN managed.stats.pending_bytes IS 'The size of the captured changes that it has yet to apply.';
COMMENT ON COLUMN managed.stats.table_bytes IS 'The size of its table, with the indexes.';
