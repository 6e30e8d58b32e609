-- The counters in "progress" are a version's.  Those of managed.stats are a model's in an
-- environment, and must not fall when a deployment gives it another version.
CREATE TABLE managed_internal.carried_counts (
    environment     text,
    model           text,
    refreshes       bigint NOT NULL,
    full_refreshes  bigint NOT NULL,
    failed_refreshes bigint NOT NULL,
    refresh_time    interval NOT NULL,
    rows_inserted   bigint NOT NULL,
    rows_deleted    bigint NOT NULL,
    PRIMARY KEY (environment, model)
);
COMMENT ON TABLE managed_internal.carried_counts IS 'What managed.stats adds to the counters of the version that a pointer has now.';

SELECT pg_catalog.pg_extension_config_dump('managed_internal.carried_counts', '');
