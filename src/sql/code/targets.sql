CREATE OR REPLACE FUNCTION managed_internal.validate_target(options text[], catalog oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mm_snowflake_validator';
COMMENT ON FUNCTION managed_internal.validate_target IS 'Checks the options of targets and their user mappings.';

-- A SET clause would keep it from committing.
CREATE OR REPLACE PROCEDURE managed.push(target text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_push';
COMMENT ON PROCEDURE managed.push IS 'Sends the statements queued for a target and waits for them, raising a failure.';

CREATE OR REPLACE FUNCTION managed.resume_target(target text) RETURNS void
LANGUAGE c STRICT SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'mm_sql_resume_target';
COMMENT ON FUNCTION managed.resume_target IS 'Lets a restored, copied or upgraded database send to a target again.';

CREATE OR REPLACE FUNCTION managed.remote_status(target text)
RETURNS TABLE (model text, version text, state text, target_lag text, lag interval, data_timestamp timestamptz,
               refresh_mode text, last_error text, drift text, physical_table text)
LANGUAGE c STRICT SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'mm_sql_remote_status';
COMMENT ON FUNCTION managed.remote_status IS
    'Asks a target about its dynamic tables: state, lag, last error, and how they differ from the catalog.';

CREATE OR REPLACE FUNCTION managed.check_target(target text, environment text DEFAULT 'prod')
RETURNS TABLE (model text, ok boolean, detail text)
LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'mm_sql_check_target';
COMMENT ON FUNCTION managed.check_target IS
    'Asks a target, creating nothing, whether it has each model''s sources and can compile its query and audits.';

CREATE OR REPLACE FUNCTION managed.repair(target text, drop_unknown boolean DEFAULT false)
RETURNS TABLE (model text, action text)
LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'mm_sql_repair';
COMMENT ON FUNCTION managed.repair IS 'Queues the statements that remove the drift which remote_status reports.';

REVOKE ALL ON ROUTINE managed.push, managed.resume_target, managed.remote_status, managed.check_target, managed.repair
FROM PUBLIC;
GRANT EXECUTE ON ROUTINE managed.push, managed.resume_target, managed.remote_status, managed.check_target, managed.repair
TO managed_models_user;

CREATE OR REPLACE VIEW managed.push_log WITH (security_barrier) AS
SELECT o.id, o.target, o.model, o.state, o.attempts, o.error, o.queued_by, o.queued_at, o.finished_at, o.statement,
       o.warehouse
FROM managed_internal.outbox o
LEFT JOIN pg_catalog.pg_foreign_server s ON s.srvname = o.target
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = o.queued_by
WHERE pg_catalog.has_server_privilege(s.oid, 'USAGE') OR pg_catalog.pg_has_role(r.oid, 'USAGE')
ORDER BY o.id;
GRANT SELECT ON managed.push_log TO managed_models_user;

COMMENT ON VIEW managed.push_log IS 'The statements queued for the targets that you may use.';
COMMENT ON COLUMN managed.push_log.id IS 'The order in which they are sent.';
COMMENT ON COLUMN managed.push_log.target IS 'The foreign server.';
COMMENT ON COLUMN managed.push_log.model IS 'The model that the statement is for.';
COMMENT ON COLUMN managed.push_log.state IS 'pending, succeeded, failed, or cancelled because one that it needs failed.';
COMMENT ON COLUMN managed.push_log.attempts IS 'How often sending it was tried.';
COMMENT ON COLUMN managed.push_log.error IS 'Why it failed, was cancelled or is still pending.';
COMMENT ON COLUMN managed.push_log.queued_by IS 'The role whose user mapping sends it.';
COMMENT ON COLUMN managed.push_log.queued_at IS 'When it was queued.';
COMMENT ON COLUMN managed.push_log.finished_at IS 'When it stopped being pending.';
COMMENT ON COLUMN managed.push_log.statement IS 'The SQL; warehouses get the account''s spelling when it is first sent.';
COMMENT ON COLUMN managed.push_log.warehouse IS 'The model''s own, if the statement runs there and not on the target''s.';

CREATE OR REPLACE FUNCTION managed_internal.target_is_paused(target text) RETURNS boolean
LANGUAGE c STRICT SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'mm_sql_target_is_paused';
COMMENT ON FUNCTION managed_internal.target_is_paused IS 'Whether this database has moved since it last sent to the target.';
REVOKE ALL ON FUNCTION managed_internal.target_is_paused FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_internal.target_is_paused TO managed_models_user;

-- A failure stops counting once something has been queued after it.
CREATE OR REPLACE VIEW managed_internal.target_problems (detail, hint) AS
SELECT pg_catalog.format('target %I is paused', target),
       pg_catalog.format('Once the original database no longer sends, call managed.resume_target(%L).', target)
FROM managed_internal.senders
JOIN pg_catalog.pg_foreign_server ON srvname = target
WHERE managed_internal.target_is_paused(target)
UNION ALL
SELECT pg_catalog.format('statement %s for model %s on target %I %s', id, model, target,
                         CASE state WHEN 'failed' THEN 'failed' ELSE 'could not be sent' END),
       'See managed.push_log.'
FROM (SELECT id, model, target, state, error, finished_at,
             pg_catalog.max(queued_at) OVER (PARTITION BY target) AS last_queued_at
      FROM managed_internal.outbox) o
JOIN pg_catalog.pg_foreign_server ON srvname = target
WHERE state = 'pending' AND error IS NOT NULL OR state = 'failed' AND finished_at > last_queued_at;
COMMENT ON VIEW managed_internal.target_problems IS 'Paused targets, and statements that have failed or are stuck.';
