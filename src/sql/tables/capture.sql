-- Everything here is derived, and means nothing in another database, so none of
-- it is dumped.
--
-- Writers go on between a restart and ALTER EXTENSION ... UPDATE, with the new
-- library and the old tables.  So the columns of "logs" and "batches" can never
-- change, and a payload that any release wrote must stay readable.

CREATE TABLE managed_internal.logs (
    id      bigint PRIMARY KEY,         -- random, so that no other database has it
    relid   oid NOT NULL,
    columns smallint[] NOT NULL
) USING heap;
CREATE INDEX logs_by_table ON managed_internal.logs (relid);
COMMENT ON TABLE managed_internal.logs IS 'The change log of each captured table. Written only with its writers locked out.';

CREATE TABLE managed_internal.subscriptions (
    version_id bigint REFERENCES managed_internal.versions ON DELETE CASCADE,
    log        bigint,
    columns    smallint[] NOT NULL,
    PRIMARY KEY (version_id, log)
);
CREATE INDEX ON managed_internal.subscriptions (log);
COMMENT ON TABLE managed_internal.subscriptions IS 'The columns that each version needs from each log.';

CREATE TABLE managed_internal.trim_marks (
    log      bigint PRIMARY KEY REFERENCES managed_internal.logs ON DELETE CASCADE,
    frontier text NOT NULL
);
COMMENT ON TABLE managed_internal.trim_marks IS 'How far each log is trimmed.';

-- Only C writes to this table, past the executor and unseen by publications, so
-- it needs no replica identity.  Truncation by vacuum would lock writers out.
CREATE TABLE managed_internal.batches (
    log        bigint NOT NULL,
    xid        xid8 NOT NULL,           -- of the top-level transaction
    command    bigint NOT NULL,
    written_at timestamptz NOT NULL,
    row_count  integer NOT NULL,
    payload    bytea NOT NULL
) USING heap WITH (toast_tuple_target = 8160, vacuum_truncate = false,
                   autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE managed_internal.batches ALTER payload SET STORAGE EXTERNAL, ALTER payload SET STATISTICS 0;
CREATE INDEX batches_in_order ON managed_internal.batches (log, xid, command);
COMMENT ON TABLE managed_internal.batches IS 'The entries of all change logs: rows that one transaction wrote to one table.';

CREATE UNLOGGED SEQUENCE managed_internal.crash_epoch;
COMMENT ON SEQUENCE managed_internal.crash_epoch IS 'A random number, lost whenever unlogged tables are emptied.';
