-- Statements for Snowflake, sent in the order of their ids once they are
-- committed.  Each says what it does to which object, so the table is also the
-- record of what a target has.

CREATE SEQUENCE managed_internal.outbox_ids AS integer;

CREATE TABLE managed_internal.outbox (
    id          bigint PRIMARY KEY DEFAULT pg_catalog.nextval('managed_internal.outbox_ids'),
    target      text NOT NULL,
    model       text NOT NULL,
    statement   text NOT NULL,
    needs       bigint[] NOT NULL,      -- it is cancelled unless these succeed
    queued_by   text NOT NULL,          -- the role whose user mapping sends it
    queued_at   timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),

    object      text NOT NULL,          -- quoted, as Snowflake spells it
    effect      text NOT NULL
                CHECK (effect IN ('none', 'create', 'alter partly', 'alter', 'suspend', 'resume', 'load', 'drop')),
    environment text,                   -- only for an environment's view
    version     text,
    preview     boolean NOT NULL,
    reads       text[] NOT NULL,        -- objects
    snapshot_id bigint,
    definition  jsonb,                  -- a row of managed.models, with the properties set
    target_lag  bigint NOT NULL,        -- as set, in microseconds; -1 for DOWNSTREAM

    state       text NOT NULL DEFAULT 'pending'
                CHECK (state IN ('pending', 'succeeded', 'failed', 'cancelled')),
    request_id  uuid NOT NULL DEFAULT pg_catalog.gen_random_uuid(),
    submitted   boolean NOT NULL DEFAULT false,     -- Snowflake may have seen this request_id
    handle      text,
    attempts    integer NOT NULL DEFAULT 0,
    error       text,
    retry_at    timestamptz,            -- the worker leaves it alone until then
    finished_at timestamptz,
    destination text,                   -- the account and database that took it
    reported    boolean NOT NULL DEFAULT false,     -- push has raised its failure

    warehouse   text,                   -- in place of the target's, written like that option
    query_tag   text,                   -- unless the target has its own
    fallback    text,                   -- takes the statement's place if Snowflake refuses that
    audit       text                    -- the name of one: it fails unless the statement returns 0
);
CREATE INDEX ON managed_internal.outbox (target, id) WHERE state = 'pending';
CREATE INDEX ON managed_internal.outbox (target, version, id) WHERE effect IN ('create', 'load');
CREATE INDEX ON managed_internal.outbox USING hash (object);
CREATE INDEX ON managed_internal.outbox USING gin (reads) WITH (fastupdate = off);
COMMENT ON TABLE managed_internal.outbox IS 'Statements queued for Snowflake, and what became of them.';

CREATE TABLE managed_internal.senders (
    target      text PRIMARY KEY,
    identity    text NOT NULL
);
COMMENT ON TABLE managed_internal.senders IS 'The database that may send to each target; a copy has another identity.';

SELECT pg_catalog.pg_extension_config_dump('managed_internal.outbox_ids', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.outbox', '');
SELECT pg_catalog.pg_extension_config_dump('managed_internal.senders', '');
