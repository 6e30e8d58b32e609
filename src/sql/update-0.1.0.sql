\echo Use "ALTER EXTENSION managed_models UPDATE" to load this file. \quit

\ir code/library.sql

-- What tables/ has gained since 0.1.0, and the code that cannot be replaced in place.

ALTER TABLE managed_internal.deployments ADD edits jsonb, ADD from_archive boolean NOT NULL DEFAULT false;
ALTER TABLE managed_internal.outbox ADD warehouse text, ADD query_tag text, ADD fallback text, ADD audit text;
\ir tables/roles.sql

ALTER TABLE managed.models ADD frozen_where text;
\ir tables/feeds.sql

\ir retire.sql
CALL managed_internal.retire('managed.plan(text, boolean, text[], text)');
CALL managed_internal.retire('managed.apply(text, boolean, text[], text, text)');
CALL managed_internal.retire('managed.promote(text, text, text)');
CALL managed_internal.retire('managed.janitor(boolean, boolean, text)');
CALL managed_internal.retire('managed.rollback(text, bigint, text)');
DROP PROCEDURE managed_internal.retire;

ALTER TABLE managed_internal.progress
    ADD refreshes bigint NOT NULL DEFAULT 0,
    ADD full_refreshes bigint NOT NULL DEFAULT 0,
    ADD failed_refreshes bigint NOT NULL DEFAULT 0,
    ADD refresh_time interval NOT NULL DEFAULT '0',
    ADD rows_inserted bigint NOT NULL DEFAULT 0,
    ADD rows_deleted bigint NOT NULL DEFAULT 0;
\ir tables/stats.sql
ALTER TABLE managed_internal.progress ADD sources oid[] NOT NULL DEFAULT '{}';

\ir code.sql
\ir tables/migration.sql

-- 0.1.0 knew roles by name alone, and granted a model's role the tables of its parents.
CREATE FUNCTION managed_internal.tidy_rights() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_tidy_rights';
SELECT managed_internal.tidy_rights();
DROP FUNCTION managed_internal.tidy_rights;
