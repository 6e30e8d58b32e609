CREATE OR REPLACE FUNCTION managed.create_feed(
    name text, model text, environment text DEFAULT 'prod', destination regclass DEFAULT NULL)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_create_feed';
COMMENT ON FUNCTION managed.create_feed IS 'Creates a durable cursor over the changes to a model. The worker applies it to the destination, if there is one.';

CREATE OR REPLACE FUNCTION managed.drop_feed(name text, if_exists boolean DEFAULT false) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_drop_feed';
COMMENT ON FUNCTION managed.drop_feed IS 'Drops a feed and its unread rows. A destination stays as it is.';

CREATE OR REPLACE FUNCTION managed.read_feed(name text)
RETURNS TABLE ("position" bigint, weight integer, data jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_read_feed';
COMMENT ON FUNCTION managed.read_feed IS 'The rows that came (+1) and went (-1) since the last committed read, in order. A weight of 0 means: empty your copy.';

REVOKE ALL ON FUNCTION managed.create_feed, managed.drop_feed, managed.read_feed FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed.create_feed, managed.drop_feed, managed.read_feed TO managed_models_user;

CREATE OR REPLACE TRIGGER wake_worker AFTER INSERT OR UPDATE ON managed_internal.feeds
FOR EACH ROW WHEN (NEW.destination IS NOT NULL) EXECUTE FUNCTION managed_internal.wake_worker();
ALTER TABLE managed_internal.feeds ENABLE ALWAYS TRIGGER wake_worker;

CREATE OR REPLACE VIEW managed_internal.feed_states AS
SELECT f.id, f.name, f.model, f.environment, f.role, f.search_path, f.destination, f.version_id,
       f.position, f.queued_rows, f.queued_bytes, c.position AS read_position, it.starts_over,
       c.position < f.overrun_position AS has_overrun,
       f.queued_rows - CASE WHEN it.starts_over THEN 0 ELSE c.taken_rows END AS pending_rows,
       f.queued_bytes - CASE WHEN it.starts_over THEN 0 ELSE c.taken_bytes END AS pending_bytes,
       c.last_read_at, c.last_error, c.failing_from, c.retry_at, c.storage AS known_storage,
       -- TRUNCATE and a restore change this.  A partitioned table has no storage of its own.
       (SELECT coalesce(nullif(d.relfilenode, 0), d.oid) FROM pg_catalog.pg_class d WHERE d.oid = f.destination) AS storage
FROM managed_internal.feeds f
JOIN managed_internal.feed_cursors c ON c.feed_id = f.id,
LATERAL (SELECT c.position < f.restart_position AS starts_over) it;
COMMENT ON VIEW managed_internal.feed_states IS 'Each feed with its cursor.';

-- An error can quote the rows that caused it.
CREATE OR REPLACE VIEW managed.feeds AS
SELECT f.name AS feed, f.model, f.environment, f.role, f.destination, f.read_position AS "position",
       f.pending_rows, f.last_read_at, f.starts_over,
       CASE WHEN f.failing_from IS NULL OR f.failing_from > pg_catalog.clock_timestamp() THEN NULL
            WHEN pg_catalog.pg_has_role(coalesce(r.oid, owner.nspowner), 'USAGE') THEN f.last_error
            ELSE pg_catalog.format('(shown only to members of role %I)', f.role) END AS last_error
FROM managed_internal.feed_states f
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = f.role
JOIN pg_catalog.pg_namespace owner ON owner.nspname = 'managed_internal'
ORDER BY f.name;
GRANT SELECT ON managed.feeds TO managed_models_user;

COMMENT ON VIEW managed.feeds IS 'Each feed, and how far it has been read.';
COMMENT ON COLUMN managed.feeds.feed IS 'The name of the feed.';
COMMENT ON COLUMN managed.feeds.model IS 'The model that it follows.';
COMMENT ON COLUMN managed.feeds.environment IS 'The environment in which it follows the model.';
COMMENT ON COLUMN managed.feeds.role IS 'Its creator, whose members may read and drop it, and who writes its destination.';
COMMENT ON COLUMN managed.feeds.destination IS 'The table to which the worker applies it, if any.';
COMMENT ON COLUMN managed.feeds."position" IS 'The position that the last committed read reached; 0 before the first.';
COMMENT ON COLUMN managed.feeds.pending_rows IS 'How many changed rows wait to be read.';
COMMENT ON COLUMN managed.feeds.last_read_at IS 'When it was last read, or applied to its destination.';
COMMENT ON COLUMN managed.feeds.starts_over IS 'Whether the next read gives the whole table instead of the pending rows.';
COMMENT ON COLUMN managed.feeds.last_error IS 'Why its destination cannot be written; shown only to members of its role.';

CREATE OR REPLACE VIEW managed_internal.feed_problems (detail, hint) AS
SELECT problem.detail, problem.hint
FROM managed_internal.feed_states s
JOIN managed.feeds f ON f.feed = s.name,
LATERAL (SELECT pg_catalog.format('SELECT managed.drop_feed(%L)', s.name) AS drop) it,
LATERAL (VALUES
    (s.has_overrun,
     pg_catalog.format('feed %s has overrun managed_models.max_log_size, and will start over', s.name),
     pg_catalog.format('Read it, or if nobody needs it, run %s.', it.drop)),
    (s.version_id IS NULL,
     pg_catalog.format('feed %s follows %s, which has no table in %s', s.name, s.model, s.environment),
     pg_catalog.format('Deploy the model again, or run %s.', it.drop)),
    (s.destination IS NOT NULL AND s.storage IS NULL,
     pg_catalog.format('the destination of feed %s has been dropped', s.name),
     pg_catalog.format('Run %s, and create the feed again.', it.drop)),
    (s.storage IS NOT NULL AND f.last_error IS NOT NULL,
     pg_catalog.format('feed %s cannot write to %s: %s', s.name, s.destination, f.last_error),
     'Remove the cause. The worker keeps trying.')
) AS problem (found, detail, hint)
WHERE found;
COMMENT ON VIEW managed_internal.feed_problems IS 'What is wrong with the feeds, for health().';
