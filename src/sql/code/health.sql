-- A check is a row of the first list, with what it says when it passes, and a line of the
-- second, which reads its problems from a view.  Functions in that view run as the caller,
-- so grant them to managed_models_user and pg_monitor.
--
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
    (5, 'vacuum', 'autovacuum is on, and no long transaction holds it back'),
    (6, 'failures', 'no model is failing'),
    (7, 'lag', 'no active model is behind its target lag'),
    (8, 'downstream', 'every DOWNSTREAM model is driven'),
    (9, 'targets', 'no Snowflake target is paused or has a failed statement'),
    (10, 'views', 'every view shows its version'),
    (11, 'sources', 'every model fits what it reads'),
    (12, 'suspended', 'no suspended model in prod is behind its target lag'),
    (13, 'feeds', 'no feed has overrun, and every destination can be written'),
    (14, 'replication', 'subscriptions keep the sources filled, and no publication has the extension''s tables')
) AS c (position, name, detail)
LEFT JOIN (
    TABLE managed_internal.server_problems
    -- Probes advance data timestamps on the primary only.
    UNION ALL SELECT * FROM managed_internal.model_problems WHERE name <> 'lag' OR NOT pg_catalog.pg_is_in_recovery()
    UNION ALL SELECT 'vacuum', * FROM managed_internal.bloat_problems
    UNION ALL SELECT 'targets', * FROM managed_internal.target_problems
    UNION ALL SELECT 'views', * FROM managed_internal.view_problems
    UNION ALL SELECT 'sources', * FROM managed_internal.source_problems
    UNION ALL SELECT 'suspended', * FROM managed_internal.suspension_problems
    UNION ALL SELECT 'feeds', * FROM managed_internal.feed_problems
    UNION ALL SELECT 'replication', * FROM managed_internal.subscription_problems
    UNION ALL SELECT 'replication', * FROM managed_internal.publication_problems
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
