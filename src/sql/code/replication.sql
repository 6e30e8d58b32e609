-- Only a privileged role sees when another's process began.  A worker that fails is started
-- again every few seconds, so after any failure it must last a second to count as running.
CREATE OR REPLACE FUNCTION managed_internal.streams()
RETURNS TABLE (subscription oid, name name, heard_at timestamptz, fault text)
LANGUAGE sql SECURITY DEFINER ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
    SELECT s.oid, s.subname, w.sent_at,
           CASE WHEN NOT s.subenabled THEN 'is disabled'
                WHEN w.received_at IS NULL OR e.apply_error_count > 0 AND w.age < '1 second'
                    THEN 'is failing, or cannot reach its publisher'
                WHEN clock_timestamp() - w.received_at > nullif(current_setting('wal_receiver_timeout')::interval, '0')
                    THEN format('has been silent for %s', date_trunc('second', clock_timestamp() - w.received_at))
                WHEN EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate NOT IN ('s', 'r'))
                    THEN 'has yet to copy some of its tables' END
    FROM pg_subscription s
    LEFT JOIN pg_stat_subscription_stats e ON e.subid = s.oid,
    LATERAL (SELECT max(last_msg_send_time) FILTER (WHERE received_lsn IS NOT NULL) AS sent_at,
                    max(last_msg_receipt_time) FILTER (WHERE received_lsn IS NOT NULL) AS received_at,
                    clock_timestamp() - min(backend_start) AS age
             FROM pg_stat_subscription LEFT JOIN pg_stat_activity USING (pid)
             WHERE subid = s.oid AND relid IS NULL) w
    WHERE s.subdbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND NOT pg_is_in_recovery()
$$;
COMMENT ON FUNCTION managed_internal.streams IS 'The subscriptions of this database: when each last heard from its publisher, and what is wrong with it.';
REVOKE ALL ON FUNCTION managed_internal.streams FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_internal.streams TO managed_models_user, pg_monitor;

-- A subscription names partitions or their root, and so may a query.  A VIEW is never
-- refreshed, so its sources are those of its relation.
CREATE OR REPLACE VIEW managed_internal.replicated_versions AS
WITH RECURSIVE above (subscription, relid) AS (
    SELECT srsubid, srrelid FROM pg_catalog.pg_subscription_rel
    UNION SELECT subscription, inhparent FROM above JOIN pg_catalog.pg_inherits ON inhrelid = relid
), below (subscription, relid) AS (
    SELECT srsubid, srrelid FROM pg_catalog.pg_subscription_rel
    UNION SELECT subscription, inhrelid FROM below JOIN pg_catalog.pg_inherits ON inhparent = relid
), filled (subscription, relid) AS (
    (TABLE above UNION TABLE below)
  UNION
    SELECT subscription, ev_class
    FROM filled
    JOIN pg_catalog.pg_depend ON (refclassid, refobjid) = ('pg_catalog.pg_class'::pg_catalog.regclass, relid)
    JOIN pg_catalog.pg_rewrite r ON (classid, objid) = ('pg_catalog.pg_rewrite'::pg_catalog.regclass, r.oid)
), reader (subscription, version_id) AS (
    (SELECT subscription, version_id FROM filled JOIN managed_internal.progress ON relid = ANY (sources)
     UNION
     SELECT subscription, v.id
     FROM filled
     JOIN pg_catalog.pg_class c ON c.oid = relid AND c.relnamespace = pg_catalog.to_regnamespace('managed_data')
     JOIN managed_internal.versions v ON v.relation = c.relname)
  UNION
    SELECT subscription, child.id FROM reader JOIN managed_internal.versions child ON version_id = ANY (child.parents)
)
TABLE reader;
COMMENT ON VIEW managed_internal.replicated_versions IS 'The subscriptions that fill the sources of each version, and of those upstream.';

-- A stream that is down does not say when it last heard, but that was no earlier than its last change.
-- The planner expects millions of rows from the recursion above.  As part of managed.status, that
-- would have every reader spend seconds on JIT compilation, so a function hides it.
CREATE OR REPLACE FUNCTION managed_internal.source_ages()
RETURNS TABLE (version_id bigint, heard_at timestamptz)
LANGUAGE sql SECURITY DEFINER ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT version_id, min(coalesce(s.heard_at, p.last_changed_at, v.created_at))
    FROM managed_internal.replicated_versions
    JOIN managed_internal.streams() s USING (subscription)
    JOIN managed_internal.progress p USING (version_id)
    JOIN managed_internal.versions v ON v.id = version_id
    GROUP BY version_id
$$;
COMMENT ON FUNCTION managed_internal.source_ages IS 'When the slowest publisher of each version''s sources was last heard from.';
REVOKE ALL ON FUNCTION managed_internal.source_ages FROM PUBLIC;
GRANT EXECUTE ON FUNCTION managed_internal.source_ages TO managed_models_user, pg_monitor;

CREATE OR REPLACE VIEW managed_internal.subscription_problems (detail, hint) AS
SELECT pg_catalog.format('subscription %I, which fills a source of %s, %s', s.name, pg_catalog.min(p.model), s.fault),
       'Its models do not get the publisher''s changes. Enable it, or find the cause in the server log.'
FROM managed_internal.streams() s
JOIN managed_internal.replicated_versions USING (subscription)
JOIN managed_internal.local_pointers p USING (version_id)
WHERE s.fault IS NOT NULL
GROUP BY s.name, s.fault;
COMMENT ON VIEW managed_internal.subscription_problems IS 'Subscriptions that keep models from being fresh, for health().';

CREATE OR REPLACE VIEW managed_internal.publication_problems (detail, hint) AS
WITH ours AS (
    SELECT oid FROM pg_catalog.pg_namespace WHERE nspname IN ('managed', 'managed_internal', 'managed_data')
), theirs AS (
    SELECT pg_catalog.string_agg(pg_catalog.quote_ident(nspname), ', ' ORDER BY nspname) AS schemas
    FROM pg_catalog.pg_namespace n
    WHERE oid NOT IN (TABLE ours) AND nspname <> 'information_schema' AND nspname !~ '^pg_'
      AND EXISTS (SELECT FROM pg_catalog.pg_class WHERE relnamespace = n.oid AND relkind IN ('r', 'p'))
)
SELECT pg_catalog.format('publication %I is FOR ALL TABLES, so it includes the extension''s, and stops a subscriber', pubname),
       pg_catalog.format('Replace it: DROP PUBLICATION %1$I; CREATE PUBLICATION %1$I FOR TABLES IN SCHEMA %2$s',
                         pubname, coalesce(schemas, 'public'))
FROM pg_catalog.pg_publication, theirs
WHERE puballtables
UNION ALL
SELECT pg_catalog.format('publication %I includes %s, which the extension may replace at any deployment', pubname, object),
       pg_catalog.format('Run ALTER PUBLICATION %I DROP %s. To publish a model, give it a feed with a destination,'
                         ' and publish that table.', pubname, object)
FROM (SELECT prpubid, pg_catalog.format('TABLE %I.%I', nspname, relname)
      FROM pg_catalog.pg_publication_rel
      JOIN pg_catalog.pg_class c ON c.oid = prrelid AND relnamespace IN (TABLE ours)
      JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
      UNION ALL
      SELECT pnpubid, pg_catalog.format('TABLES IN SCHEMA %s', pnnspid::pg_catalog.regnamespace)
      FROM pg_catalog.pg_publication_namespace WHERE pnnspid IN (TABLE ours)) published (publication, object)
JOIN pg_catalog.pg_publication p ON p.oid = publication;
COMMENT ON VIEW managed_internal.publication_problems IS 'Publications of the extension''s own tables, for health().';
