-- A feed's rows wait in a table of its own in managed_data, its queue.  Refreshes
-- and deployments write "feeds", and readers write "feed_cursors", so that neither
-- waits for the other's row lock.  There are no foreign keys, so that they restore
-- in any order.

CREATE SEQUENCE managed_internal.feed_ids AS integer;

CREATE TABLE managed_internal.feeds (
    id               bigint PRIMARY KEY DEFAULT pg_catalog.nextval('managed_internal.feed_ids'),
    name             text NOT NULL UNIQUE,
    model            text NOT NULL,
    environment      text NOT NULL,
    role             name NOT NULL,
    search_path      text NOT NULL,             -- its creator's, for the destination's triggers
    destination      regclass,
    version_id       bigint,                    -- NULL while the environment has no table for the model
    position         bigint NOT NULL DEFAULT 1, -- of the latest rows
    restart_position bigint NOT NULL DEFAULT 1, -- a cursor before this starts over
    overrun_position bigint NOT NULL DEFAULT 0, -- and before this, because it fell too far behind
    queued_rows      bigint NOT NULL DEFAULT 0, -- since restart_position
    queued_bytes     bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);
CREATE INDEX ON managed_internal.feeds (version_id);
COMMENT ON TABLE managed_internal.feeds IS 'Each feed, and how much has been put in its queue.';

CREATE TABLE managed_internal.feed_cursors (
    feed_id      bigint PRIMARY KEY,
    position     bigint NOT NULL DEFAULT 0,
    taken_rows   bigint NOT NULL DEFAULT 0,     -- queued_rows as of that position
    taken_bytes  bigint NOT NULL DEFAULT 0,
    last_read_at timestamptz,
    storage      oid,                           -- in which the destination is known to stand at that position
    last_error   text,                          -- of the destination
    failing_from timestamptz,                   -- when that error starts to count
    retry_at     timestamptz
) WITH (fillfactor = 50);
COMMENT ON TABLE managed_internal.feed_cursors IS 'How far each feed has been read.';

SELECT pg_catalog.pg_extension_config_dump('managed_internal.feed_ids', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.feeds', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.feed_cursors', '');
