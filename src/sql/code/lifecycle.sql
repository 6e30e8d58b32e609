CREATE OR REPLACE FUNCTION managed.plan(
    environment text DEFAULT 'prod', forward_only boolean DEFAULT false,
    select_models text[] DEFAULT NULL, target text DEFAULT NULL, archive text DEFAULT NULL)
RETURNS TABLE (model text, change text, action text, version text, refresh_mode text,
               reason text, diff text, plan_id text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_plan';
COMMENT ON FUNCTION managed.plan IS 'Shows what apply would change in an environment, a row for each model, upstream first. Changes nothing.';
REVOKE ALL ON FUNCTION managed.plan FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.plan TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.apply(
    environment text DEFAULT 'prod', forward_only boolean DEFAULT false,
    select_models text[] DEFAULT NULL, target text DEFAULT NULL, plan_id text DEFAULT NULL,
    archive text DEFAULT NULL,
    discard_frozen boolean DEFAULT false)
RETURNS TABLE (model text, change text, action text, version text, refresh_mode text,
               reason text, diff text, plan_id text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_apply';
COMMENT ON FUNCTION managed.apply IS 'Deploys the definitions to an environment, whole or not at all. Given a plan_id, refuses unless that is still the current plan. Given an archive, takes the definitions from there.';
REVOKE ALL ON FUNCTION managed.apply FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.apply TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.deploy(definition text)
RETURNS TABLE (model text, change text, action text, version text, refresh_mode text,
               reason text, diff text, plan_id text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_deploy_file';
COMMENT ON FUNCTION managed.deploy(text) IS 'Defines a model from a model file, and applies it alone to prod.';
REVOKE ALL ON FUNCTION managed.deploy(text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.deploy(text) TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.deploy(
    name text, query text, target_lag text, refresh_mode text DEFAULT 'AUTO', initialize text DEFAULT 'ON_CREATE')
RETURNS TABLE (model text, change text, action text, version text, refresh_mode text,
               reason text, diff text, plan_id text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_deploy';
COMMENT ON FUNCTION managed.deploy(text, text, text, text, text) IS 'Defines a MANAGED model, and applies it alone to prod.';
REVOKE ALL ON FUNCTION managed.deploy(text, text, text, text, text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.deploy(text, text, text, text, text) TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.adopt(relation regclass, target_lag text DEFAULT '1 minute')
RETURNS TABLE (model text, change text, action text, version text, refresh_mode text,
               reason text, diff text, plan_id text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_adopt';
COMMENT ON FUNCTION managed.adopt IS 'Turns a view or materialized view into a MANAGED model in place, with its owner, grants, comments, indexes and the views over it.';
REVOKE ALL ON FUNCTION managed.adopt FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.adopt TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.promote(
    source text, destination text DEFAULT 'prod', target text DEFAULT NULL,
    only_changes boolean DEFAULT false,
    discard_frozen boolean DEFAULT false)
RETURNS TABLE (model text, change text, action text, version text, refresh_mode text,
               reason text, diff text, plan_id text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_promote';
COMMENT ON FUNCTION managed.promote IS 'Deploys the snapshots that one environment points at to another, whatever managed.models holds by now. With only_changes, just those that the source changed.';
REVOKE ALL ON FUNCTION managed.promote FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.promote TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.rollback(
    environment text DEFAULT 'prod', deployment bigint DEFAULT NULL, target text DEFAULT NULL,
    discard_frozen boolean DEFAULT false)
RETURNS TABLE (model text, change text, action text, version text, refresh_mode text,
               reason text, diff text, plan_id text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_rollback';
COMMENT ON FUNCTION managed.rollback IS 'Returns an environment to its previous deployment, or to one in managed.deployments. Leaves managed.models alone.';
REVOKE ALL ON FUNCTION managed.rollback FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.rollback TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.invalidate(
    environment text, target text DEFAULT NULL)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_invalidate';
COMMENT ON FUNCTION managed.invalidate IS 'Expires an environment other than prod now, for the janitor to drop.';
REVOKE ALL ON FUNCTION managed.invalidate FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.invalidate TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.janitor(
    dry_run boolean DEFAULT false, ignore_ttl boolean DEFAULT false, target text DEFAULT NULL,
    model text DEFAULT NULL)
RETURNS TABLE (type text, name text, version text, action text, detail text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_janitor';
COMMENT ON FUNCTION managed.janitor IS 'Drops expired environments, then expired snapshots, then capture that nothing needs, with a row for each. ignore_ttl drops snapshots as soon as nothing points at them. Given a model, leaves environments and all other snapshots alone.';
REVOKE ALL ON FUNCTION managed.janitor FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.janitor TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.suspend(
    model text, environment text DEFAULT 'prod', target text DEFAULT NULL)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_suspend';
COMMENT ON FUNCTION managed.suspend IS 'Stops the scheduled refreshes of a model and of everything downstream.';
REVOKE ALL ON FUNCTION managed.suspend FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.suspend TO managed_models_user;

CREATE OR REPLACE FUNCTION managed.resume(
    model text, environment text DEFAULT 'prod', target text DEFAULT NULL)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_resume';
COMMENT ON FUNCTION managed.resume IS 'Restarts the scheduled refreshes of a model and of everything downstream, and forgets their failures.';
REVOKE ALL ON FUNCTION managed.resume FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.resume TO managed_models_user;

CREATE OR REPLACE FUNCTION managed_internal.pointer_is_read_only() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE 'cannot change the rows of model "%"', TG_ARGV[0] USING
        ERRCODE = 'wrong_object_type',
        HINT = 'Its rows follow from its query. Change its sources or its definition.';
END
$$;
COMMENT ON FUNCTION managed_internal.pointer_is_read_only IS 'Refuses writes to the view of a model, and marks that view as the extension''s.';
REVOKE ALL ON FUNCTION managed_internal.pointer_is_read_only FROM PUBLIC;

-- Any reader of the view calls this.  Being stable, it sees the first refresh
-- exactly when the reader's query sees its rows.
CREATE OR REPLACE FUNCTION managed_internal.require_loaded(id bigint, model text) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM managed_internal.progress WHERE version_id = id AND data_timestamp IS NOT NULL) THEN
        RAISE 'model "%" is not initialized', model USING
            ERRCODE = 'object_not_in_prerequisite_state',
            DETAIL = 'It has initialize = ON_SCHEDULE, and has not been refreshed yet.',
            HINT = 'Wait for its first refresh, or call managed.refresh().';
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION managed_internal.require_loaded IS 'Raises an error if a version has not had its first refresh.';

CREATE OR REPLACE FUNCTION managed_internal.refuse_superseded(model text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE 'this version of model "%" is superseded', model USING
        ERRCODE = 'object_not_in_prerequisite_state',
        HINT = 'Read the model through the view of an environment.';
END
$$;
COMMENT ON FUNCTION managed_internal.refuse_superseded IS 'Stands for the query of a VIEW version that no environment points at.';

CREATE OR REPLACE FUNCTION managed_internal.environment_ttl() RETURNS interval
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'mm_sql_environment_ttl';
COMMENT ON FUNCTION managed_internal.environment_ttl IS 'The setting managed_models.environment_ttl.';

CREATE OR REPLACE FUNCTION managed_internal.snapshot_ttl() RETURNS interval
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'mm_sql_snapshot_ttl';
COMMENT ON FUNCTION managed_internal.snapshot_ttl IS 'The setting managed_models.snapshot_ttl.';

CREATE OR REPLACE VIEW managed.environments AS
SELECT e.name AS environment,
       (SELECT pg_catalog.count(*) FROM managed_internal.pointers p
        WHERE (p.target, p.environment) = (e.target, e.name)) AS models,
       (SELECT pg_catalog.max(d.id) FROM managed_internal.deployments d
        WHERE (d.target, d.environment) = (e.target, e.name)) AS deployment,
       e.created_at,
       CASE WHEN e.name <> 'prod'
            THEN least(e.invalidated_at, e.deployed_at + managed_internal.environment_ttl()) END AS expires_at,
       nullif(e.target, '') AS target
FROM managed_internal.environments e
ORDER BY e.target, e.name <> 'prod', e.name;
COMMENT ON VIEW managed.environments IS 'The environments, and when they expire.';
COMMENT ON COLUMN managed.environments.environment IS 'Its name. Outside prod, the views of schema s are in schema s__name.';
COMMENT ON COLUMN managed.environments.models IS 'How many models it points at.';
COMMENT ON COLUMN managed.environments.deployment IS 'Its latest deployment, in managed.deployments.';
COMMENT ON COLUMN managed.environments.created_at IS 'When it was first deployed to.';
COMMENT ON COLUMN managed.environments.expires_at IS 'When the janitor may drop it; every apply puts this off. NULL for prod.';
COMMENT ON COLUMN managed.environments.target IS 'The Snowflake target, or NULL for this database.';
GRANT SELECT ON managed.environments TO managed_models_user;

CREATE OR REPLACE VIEW managed.snapshots AS
SELECT s.model, s.version, s.kind, s.preview,
       ARRAY(SELECT p.environment FROM managed_internal.pointers p
             WHERE p.snapshot_id = s.id ORDER BY 1) AS environments,
       s.created_at,
       s.released_at + managed_internal.snapshot_ttl() AS expires_at,
       nullif(s.target, '') AS target
FROM managed_internal.snapshots s
ORDER BY s.target, s.model, s.id;
COMMENT ON VIEW managed.snapshots IS 'The snapshots that are kept, what points at them, and when they expire.';
COMMENT ON COLUMN managed.snapshots.model IS 'The name of the model.';
COMMENT ON COLUMN managed.snapshots.version IS 'Names the physical table, which snapshots that differ only in metadata share.';
COMMENT ON COLUMN managed.snapshots.kind IS 'MANAGED, VIEW, FULL or EXTERNAL.';
COMMENT ON COLUMN managed.snapshots.preview IS 'Whether it is a forward-only preview, or reads one.';
COMMENT ON COLUMN managed.snapshots.environments IS 'The environments that point at it.';
COMMENT ON COLUMN managed.snapshots.created_at IS 'When it was first deployed.';
COMMENT ON COLUMN managed.snapshots.expires_at IS 'When the janitor may drop it; NULL while an environment points at it.';
COMMENT ON COLUMN managed.snapshots.target IS 'The Snowflake target, or NULL for this database.';
GRANT SELECT ON managed.snapshots TO managed_models_user;

CREATE OR REPLACE VIEW managed.deployments AS
SELECT d.id, d.environment, d.operation, d.deployed_by, d.deployed_at,
       pg_catalog.cardinality(d.models) AS changes, d.plan_id, nullif(d.target, '') AS target
FROM managed_internal.deployments d
ORDER BY d.id;
COMMENT ON VIEW managed.deployments IS 'Who deployed what, and when.';
COMMENT ON COLUMN managed.deployments.id IS 'What to pass to managed.rollback to return to this deployment.';
COMMENT ON COLUMN managed.deployments.environment IS 'The environment that was deployed to.';
COMMENT ON COLUMN managed.deployments.operation IS 'apply, promote or rollback.';
COMMENT ON COLUMN managed.deployments.deployed_by IS 'The role that called it.';
COMMENT ON COLUMN managed.deployments.deployed_at IS 'When it was called.';
COMMENT ON COLUMN managed.deployments.changes IS 'How many models changed; managed.deployed_models names them.';
COMMENT ON COLUMN managed.deployments.plan_id IS 'The plan that was carried out.';
COMMENT ON COLUMN managed.deployments.target IS 'The Snowflake target, or NULL for this database.';
GRANT SELECT ON managed.deployments TO managed_models_user;

CREATE OR REPLACE VIEW managed.deployed_models AS
SELECT d.id AS deployment, d.environment, d.operation, changed.model
FROM managed_internal.deployments d, pg_catalog.unnest(d.models) WITH ORDINALITY AS changed (model, n)
ORDER BY d.id, changed.n;
COMMENT ON VIEW managed.deployed_models IS 'The models that each deployment changed, upstream first.';
COMMENT ON COLUMN managed.deployed_models.deployment IS 'Its id in managed.deployments.';
COMMENT ON COLUMN managed.deployed_models.environment IS 'The environment that was deployed to.';
COMMENT ON COLUMN managed.deployed_models.operation IS 'apply, promote or rollback.';
COMMENT ON COLUMN managed.deployed_models.model IS 'The name of the model.';
GRANT SELECT ON managed.deployed_models TO managed_models_user;
