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

CREATE OR REPLACE VIEW managed_internal.suspension_problems (detail, hint) AS
SELECT pg_catalog.format('%s in prod is suspended, and has a lag of %s against a target of %s',
                         p.model, pg_catalog.date_trunc('second', it.lag), p.target_lag),
       pg_catalog.format('When it is to go on, run SELECT managed.resume(%L).', cause.model)
FROM managed_internal.local_pointers p
JOIN managed_internal.versions v ON v.id = p.version_id
JOIN managed_internal.version_status s USING (version_id)
JOIN managed_internal.versions cause ON cause.id = s.cause_id,
LATERAL (SELECT pg_catalog.clock_timestamp() - coalesce(s.data_timestamp, v.created_at) AS lag) it
WHERE p.environment = 'prod' AND s.state = 'suspended' AND it.lag > p.target_lag;
COMMENT ON VIEW managed_internal.suspension_problems IS 'Suspended models that prod is waiting for, for health().';

CREATE OR REPLACE FUNCTION managed_internal.view_fault(model text, environment text) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mm_sql_view_fault';
COMMENT ON FUNCTION managed_internal.view_fault IS 'What is wrong with the view of a model in an environment, or null.';

CREATE OR REPLACE VIEW managed_internal.view_problems (detail, hint) AS
SELECT pg_catalog.format('the view of %s in %s %s', model, environment, fault),
       pg_catalog.format('Drop whatever has its name, then run SELECT * FROM managed.apply(%L).', environment)
FROM managed_internal.local_pointers, managed_internal.view_fault(model, environment) AS fault
WHERE fault IS NOT NULL;
COMMENT ON VIEW managed_internal.view_problems IS 'Views of environments that are missing or altered, for health().';

CREATE OR REPLACE FUNCTION managed_internal.obstacles() RETURNS TABLE (version_id bigint, error text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'mm_sql_obstacles';
COMMENT ON FUNCTION managed_internal.obstacles IS 'The versions that could not be refreshed against the schema. The error is null outside the model''s role.';

CREATE OR REPLACE VIEW managed_internal.source_problems (detail, hint) AS
SELECT DISTINCT ON (version_id)
       pg_catalog.format('%s in %s cannot be refreshed: %s', p.model, p.environment, coalesce(o.error, e.placeholder)),
       'Undo the change to what it reads, or deploy a query that fits.'
FROM managed_internal.obstacles() o
JOIN managed_internal.local_pointers p USING (version_id)
JOIN managed_internal.error_rights e USING (version_id)
ORDER BY version_id, p.environment <> 'prod', p.environment;
COMMENT ON VIEW managed_internal.source_problems IS 'Models that no longer fit what they read, for health().';

-- Only a privileged role sees when the transactions of others began.
CREATE OR REPLACE FUNCTION managed_internal.oldest_reader() RETURNS TABLE (pid integer, role name, since timestamptz)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT pid, usename, xact_start FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
      AND (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL AND datname = current_database())
      AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
      AND xact_start < clock_timestamp() - interval '10 seconds'
    ORDER BY xact_start LIMIT 1
$$;
COMMENT ON FUNCTION managed_internal.oldest_reader IS 'The session that has kept vacuum from this database''s rows the longest, if for 10 seconds.';

CREATE OR REPLACE VIEW managed_internal.bloat_problems (detail, hint) AS
SELECT pg_catalog.format('process %s of role %I has had a transaction open for %s, and keeps %s dead rows of models'
                         ' and change logs from being vacuumed',
                         r.pid, r.role, pg_catalog.date_trunc('second', pg_catalog.clock_timestamp() - r.since), bloat.dead),
       pg_catalog.format('End that transaction, or run SELECT pg_terminate_backend(%s).', r.pid)
FROM managed_internal.oldest_reader() r,
     (SELECT pg_catalog.sum(pg_catalog.pg_stat_get_dead_tuples(oid)) AS dead FROM pg_catalog.pg_class
      WHERE relnamespace IN (pg_catalog.to_regnamespace('managed_data'), pg_catalog.to_regnamespace('managed_internal'))
        AND pg_catalog.pg_stat_get_dead_tuples(oid) > 1000 + pg_catalog.pg_stat_get_live_tuples(oid) / 5) bloat
WHERE bloat.dead > 0 AND EXISTS (SELECT FROM managed_internal.progress WHERE last_changed_at > r.since);
COMMENT ON VIEW managed_internal.bloat_problems IS 'The long transaction that makes the tables of models grow, for health().';

REVOKE ALL ON FUNCTION managed_internal.view_fault, managed_internal.obstacles, managed_internal.oldest_reader FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_internal.view_fault, managed_internal.obstacles, managed_internal.oldest_reader
TO managed_models_user, pg_monitor;
