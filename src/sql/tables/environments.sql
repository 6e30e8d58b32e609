-- In these tables a target is the name of a foreign server, or the empty string
-- for this database.  They are written only under the deployment lock, and have
-- no foreign keys, so that they restore in any order.

CREATE SEQUENCE managed_internal.snapshot_ids AS integer;

CREATE TABLE managed_internal.snapshots (
    id              bigint PRIMARY KEY DEFAULT pg_catalog.nextval('managed_internal.snapshot_ids'),
    target          text NOT NULL,
    model           text NOT NULL,
    fingerprint     text NOT NULL,      -- of the version and the metadata
    version         text NOT NULL,
    preview         boolean NOT NULL,
    kind            text NOT NULL,
    definition      jsonb NOT NULL,     -- a row of managed.models
    target_lag      interval,           -- NULL if none, or DOWNSTREAM
    parents         text[] NOT NULL,    -- the models it reads, EXTERNAL ones apart
    parent_versions text[] NOT NULL,
    depth           integer NOT NULL,   -- greater than any parent's
    created_at      timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    released_at     timestamptz,        -- since when nothing has pointed at it
    UNIQUE (target, version, preview, fingerprint)
);
CREATE INDEX ON managed_internal.snapshots USING gin (parent_versions) WITH (fastupdate = off);
COMMENT ON TABLE managed_internal.snapshots IS 'Definitions, frozen together with the versions they read.';

CREATE TABLE managed_internal.environments (
    target          text,
    name            text,
    created_at      timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    deployed_at     timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    invalidated_at  timestamptz,
    PRIMARY KEY (target, name)
);
COMMENT ON TABLE managed_internal.environments IS 'The environments of each target.';

-- An environment points at every version that its snapshots read.
CREATE TABLE managed_internal.pointers (
    target      text,
    environment text,
    model       text,
    snapshot_id bigint NOT NULL,
    suspended   boolean NOT NULL,       -- asked for; in effect once all that share the version ask
    PRIMARY KEY (target, environment, model)
);
CREATE INDEX ON managed_internal.pointers (snapshot_id);
CREATE INDEX ON managed_internal.pointers (model);
COMMENT ON TABLE managed_internal.pointers IS 'The snapshot of each model in each environment.';

CREATE SEQUENCE managed_internal.deployment_ids;

CREATE TABLE managed_internal.deployments (
    id          bigint PRIMARY KEY DEFAULT pg_catalog.nextval('managed_internal.deployment_ids'),
    target      text NOT NULL,
    environment text NOT NULL,
    operation   text NOT NULL CHECK (operation IN ('apply', 'promote', 'rollback')),
    deployed_by text NOT NULL,
    deployed_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    plan_id     text NOT NULL,
    models      text[] NOT NULL,        -- those that changed
    snapshots   bigint[] NOT NULL,      -- all that the environment then pointed at
    edits       jsonb,                  -- a digest of each definition that changed; empty if it went
    from_archive boolean NOT NULL DEFAULT false
);
CREATE INDEX ON managed_internal.deployments (target, environment, id);
COMMENT ON TABLE managed_internal.deployments IS 'Every state that an environment has been in.';

CREATE TABLE managed_internal.schemas (
    name        text PRIMARY KEY,
    environment text NOT NULL
);
COMMENT ON TABLE managed_internal.schemas IS 'Schemas created for the views of an environment, to be dropped with it.';

SELECT pg_catalog.pg_extension_config_dump('managed_internal.snapshot_ids', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.snapshots', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.environments', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.pointers', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.deployment_ids', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.deployments', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.schemas', '');
