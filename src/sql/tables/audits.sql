CREATE SEQUENCE managed_internal.audit_result_ids;

CREATE TABLE managed_internal.audit_results (
    id              bigint DEFAULT pg_catalog.nextval('managed_internal.audit_result_ids'),
    model           text,
    environment     text NOT NULL,
    version         text NOT NULL,
    audit           text NOT NULL,
    arguments       text NOT NULL,
    blocking        boolean NOT NULL,
    offending_rows  bigint NOT NULL,
    audited_at      timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    PRIMARY KEY (model, id)
);
COMMENT ON TABLE managed_internal.audit_results IS 'The latest results of the audits of each model.';

SELECT pg_catalog.pg_extension_config_dump('managed_internal.audit_result_ids', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.audit_results', '');
