CREATE OR REPLACE VIEW managed_internal.undriven_versions AS
WITH RECURSIVE driven (id, parents) AS (
    SELECT id, parents FROM managed_internal.versions
    WHERE retired_at IS NULL AND NOT preview AND (target_lag IS NOT NULL OR kind = 'FULL')
  UNION
    SELECT parent.id, parent.parents
    FROM driven JOIN managed_internal.versions parent ON parent.id = ANY (driven.parents)
)
SELECT id AS version_id, model FROM managed_internal.versions
WHERE kind = 'MANAGED' AND retired_at IS NULL AND NOT preview AND id NOT IN (SELECT id FROM driven);
COMMENT ON VIEW managed_internal.undriven_versions IS 'Versions with a lag of DOWNSTREAM that no scheduled model reads.';

CREATE OR REPLACE VIEW managed_internal.server_problems (name, detail, hint) AS
SELECT name, detail, hint
FROM managed_internal.worker_state() w
JOIN pg_catalog.pg_database d ON d.datname = pg_catalog.current_database()
JOIN pg_catalog.pg_extension e ON e.extname = 'managed_models',
LATERAL (VALUES
    ('preload', NOT w.preloaded,
     'managed_models is not in shared_preload_libraries, so no worker runs and nothing refreshes by itself',
     'Add managed_models to shared_preload_libraries and restart the server.'),
    ('worker', w.preloaded AND w.launcher_pid IS NULL AND NOT pg_catalog.pg_is_in_recovery(),
     'the launcher is not running',
     'It restarts within seconds. If it does not, read the server log, and raise max_worker_processes.'),
    ('worker', d.datistemplate OR NOT d.datallowconn,
     'workers stay out of templates, and of databases that allow no connections',
     pg_catalog.format('ALTER DATABASE %I IS_TEMPLATE false ALLOW_CONNECTIONS true', d.datname)),
    ('worker', w.refused_at > pg_catalog.clock_timestamp() - interval '10 seconds',
     'a worker could not be started, because the server had no process to spare',
     'Raise max_worker_processes and restart the server.'),
    ('version', e.extversion <> w.library_version,
     pg_catalog.format('the extension is at version %s and its library at %s, so scheduled refreshes are paused',
                       e.extversion, w.library_version),
     'Restart the server if the library is the older; otherwise run ALTER EXTENSION managed_models UPDATE.'),
    ('restore', NOT (SELECT relispopulated FROM pg_catalog.pg_class
                     WHERE oid = pg_catalog.to_regclass('managed_internal.restore_sentinel'))
                AND EXISTS (TABLE managed_internal.versions),
     'this database is being restored, or was restored in part, so scheduled refreshes are paused',
     'Once all is back, run REFRESH MATERIALIZED VIEW managed_internal.restore_sentinel.'),
    ('vacuum', NOT (pg_catalog.current_setting('autovacuum')::boolean AND pg_catalog.current_setting('track_counts')::boolean),
     'autovacuum is off, so the tables of models grow with every refresh',
     'Turn on autovacuum and track_counts.')
) AS problem (name, found, detail, hint)
WHERE found;
COMMENT ON VIEW managed_internal.server_problems IS 'What is wrong with the set-up, for health().';

-- Only the model to blame is named, not everything downstream of it.
CREATE OR REPLACE VIEW managed_internal.model_problems (name, detail, hint) AS
SELECT problem.name, problem.detail, problem.hint
FROM (SELECT DISTINCT ON (version_id) version_id, environment FROM managed_internal.local_pointers
      ORDER BY version_id, environment <> 'prod', environment) p
JOIN managed_internal.versions v ON v.id = p.version_id
JOIN managed_internal.version_status s USING (version_id),
LATERAL (SELECT pg_catalog.format('%s in %s', v.model, p.environment) AS model,
                pg_catalog.format('(%L, %L)', v.model, p.environment) AS arguments,
                pg_catalog.clock_timestamp() - coalesce(s.data_timestamp, v.created_at) AS lag) it,
LATERAL (VALUES
    ('failures', s.state = 'failing' AND s.cause_id = v.id,
     pg_catalog.format('%s is failing: %s', it.model, s.last_error),
     'Remove the cause, or deploy a corrected query. The worker keeps trying.'),
    ('failures', managed_internal.too_many_failures(s.failures),
     pg_catalog.format('%s is suspended after %s failures: %s', it.model, s.failures, s.last_error),
     pg_catalog.format('Remove the cause, then run SELECT managed.resume%s.', it.arguments)),
    ('lag', s.state IN ('active', 'uninitialized') AND it.lag > v.target_lag + interval '1 second',
     pg_catalog.format('%s has a lag of %s, against a target of %s',
                       it.model, pg_catalog.date_trunc('second', it.lag), v.target_lag),
     pg_catalog.format('See whether a source is locked, and what managed.explain%s advises;'
                       ' or raise target_lag or managed_models.max_workers.', it.arguments)),
    ('downstream', v.id IN (SELECT version_id FROM managed_internal.undriven_versions),
     pg_catalog.format('%s has a target_lag of DOWNSTREAM, but nothing downstream drives it', it.model),
     'Give it an interval for a target_lag, or deploy a model that reads it and has one.')
) AS problem (name, found, detail, hint)
WHERE found;
COMMENT ON VIEW managed_internal.model_problems IS 'What is wrong with the models, for health().';

-- A view, so that health() needs no rights of its own and errors stay hidden
-- from those who may not see them.
CREATE OR REPLACE VIEW managed_internal.health AS
SELECT c.name, p.name IS NULL AS ok, coalesce(p.detail, c.detail) AS detail, p.hint
FROM (VALUES
    (1, 'preload', 'the library is preloaded'),
    (2, 'worker', CASE WHEN pg_catalog.pg_is_in_recovery() THEN 'workers will start when this standby is promoted'
                       ELSE 'nothing else keeps workers from starting' END),
    (3, 'version', 'the extension matches its library'),
    (4, 'restore', 'no restore is under way'),
    (5, 'vacuum', 'autovacuum is on'),
    (6, 'failures', 'no model is failing'),
    (7, 'lag', 'no active model is behind its target lag'),
    (8, 'downstream', 'every DOWNSTREAM model is driven'),
    (9, 'targets', 'no Snowflake target is paused or has a failed statement')
) AS c (position, name, detail)
LEFT JOIN (
    TABLE managed_internal.server_problems
  UNION ALL
    -- Probes advance data timestamps on the primary only.
    SELECT * FROM managed_internal.model_problems WHERE name <> 'lag' OR NOT pg_catalog.pg_is_in_recovery()
  UNION ALL
    SELECT 'targets', detail, hint FROM managed_internal.target_problems
) p USING (name)
ORDER BY c.position, p.detail;
COMMENT ON VIEW managed_internal.health IS 'The rows of health().';
GRANT SELECT ON managed_internal.health TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.health()
RETURNS TABLE (name text, ok boolean, detail text, hint text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS 'TABLE managed_internal.health';
COMMENT ON FUNCTION managed.health IS 'A row for each check that passes, and one for each problem with its fix.';
REVOKE ALL ON FUNCTION managed.health FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.health TO managed_models_user;
