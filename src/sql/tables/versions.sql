-- A version is created after the versions it reads, so the order of ids is
-- both upstream first and the order in which versions are locked.
CREATE SEQUENCE managed_internal.version_ids AS integer;

CREATE TABLE managed_internal.versions (
    id          bigint PRIMARY KEY DEFAULT pg_catalog.nextval('managed_internal.version_ids'),
    model       text NOT NULL,
    version     text NOT NULL,
    preview     boolean NOT NULL,
    kind        text NOT NULL CHECK (kind IN ('MANAGED', 'VIEW', 'FULL')),
    relation    name NOT NULL UNIQUE,   -- in managed_data
    parents     bigint[] NOT NULL,
    definition  jsonb NOT NULL,         -- a row of managed.models, with the properties in force
    target_lag  interval,               -- the tightest asked for; NULL if none, or DOWNSTREAM
    suspended   boolean NOT NULL DEFAULT false,
    retired_at  timestamptz,            -- since when no environment has needed it
    created_at  timestamptz NOT NULL DEFAULT pg_catalog.now(),
    UNIQUE (version, preview)
);
COMMENT ON TABLE managed_internal.versions IS 'One row per physical table or view in this database.';

-- Apart from versions, so that a deployment never waits for a refresh's row
-- lock.  Written only under the version's lock.
CREATE TABLE managed_internal.progress (
    version_id          bigint PRIMARY KEY, -- a foreign key would break a parallel restore
    frontier            text,           -- NULL makes the next refresh reinitialize
    binding             text,           -- digest of what the frontier's refresh was compiled against
    data_timestamp      timestamptz,    -- NULL until the first refresh
    began_empty         boolean NOT NULL DEFAULT false, -- its table was deployed before that refresh
    last_changed_at     timestamptz,
    retained_since      timestamptz,    -- how far back its retained changes reach
    last_duration       interval,
    refresh_mode        text CHECK (refresh_mode IN ('INCREMENTAL', 'FULL')),
    refresh_mode_reason text,
    reads_sources       boolean NOT NULL DEFAULT true,  -- anything but other models
    last_error          text,
    failures            integer NOT NULL DEFAULT 0,     -- scheduled, in a row

    -- Sums over all that its history has ever listed
    refreshes           bigint NOT NULL DEFAULT 0,
    full_refreshes      bigint NOT NULL DEFAULT 0,
    failed_refreshes    bigint NOT NULL DEFAULT 0,
    refresh_time        interval NOT NULL DEFAULT '0',
    rows_inserted       bigint NOT NULL DEFAULT 0,
    rows_deleted        bigint NOT NULL DEFAULT 0,

    sources             oid[] NOT NULL DEFAULT '{}'     -- the tables that its last refresh read, those of models apart
) WITH (fillfactor = 50);
COMMENT ON TABLE managed_internal.progress IS 'How far each version has been refreshed.';

CREATE SEQUENCE managed_internal.history_ids;

CREATE TABLE managed_internal.history (
    id              bigint NOT NULL DEFAULT pg_catalog.nextval('managed_internal.history_ids'),
    version_id      bigint NOT NULL,
    trigger         text NOT NULL,
    action          text,
    state           text NOT NULL,
    reason          text,
    data_timestamp  timestamptz,
    started_at      timestamptz NOT NULL,
    duration        interval,
    rows_inserted   bigint,
    rows_deleted    bigint,
    error           text,
    PRIMARY KEY (version_id, id)
);
COMMENT ON TABLE managed_internal.history IS 'The latest refreshes of each version.';

SELECT pg_catalog.pg_extension_config_dump('managed_internal.version_ids', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.versions', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.progress', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.history_ids', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.history', '');
