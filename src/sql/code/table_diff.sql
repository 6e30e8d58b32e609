-- All of this runs with the caller's rights, except that rows_as_json, which reads the
-- environments' views, does so as the model's role once it has checked the caller's.

CREATE OR REPLACE FUNCTION managed_internal.deployed_view(
    text, text, OUT view regclass, OUT grain text[], OUT model text, OUT environment text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'mm_deployed_view';
COMMENT ON FUNCTION managed_internal.deployed_view IS 'The view of a model in an environment, and its grain there.';

CREATE OR REPLACE FUNCTION managed_internal.paired_columns(source regclass, destination regclass)
RETURNS TABLE (name text, source_type text, destination_type text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT attname, format_type(s.atttypid, s.atttypmod), format_type(d.atttypid, d.atttypmod)
    FROM (SELECT * FROM pg_attribute WHERE attrelid = source AND attnum > 0) s
    FULL JOIN (SELECT * FROM pg_attribute WHERE attrelid = destination AND attnum > 0) d USING (attname)
    ORDER BY s.attnum, d.attnum
$$;
COMMENT ON FUNCTION managed_internal.paired_columns IS 'The columns of two views, matched by name.';

CREATE OR REPLACE FUNCTION managed_internal.rows_as_json(relation regclass) RETURNS SETOF jsonb
LANGUAGE c STABLE STRICT SET extra_float_digits = 1 AS 'MODULE_PATHNAME', 'mm_rows_as_json';
COMMENT ON FUNCTION managed_internal.rows_as_json IS 'Rows in a form that can be compared whatever their types.';

-- Equal rows cancel first.  The rest are paired by key and, where a key repeats,
-- by position, so that every row of either side is counted exactly once.
CREATE OR REPLACE FUNCTION managed_internal.diff_rows(
    source_view regclass, destination_view regclass, unshared text[], compared text[], samples integer)
RETURNS TABLE (finding text, subject text, rows bigint, source text, destination text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH counted AS (
        SELECT data, data - compared AS key,
               count(*) FILTER (WHERE is_source) AS in_source, count(*) FILTER (WHERE NOT is_source) AS in_destination
        FROM (SELECT r - unshared, true FROM managed_internal.rows_as_json(source_view) r
              UNION ALL
              SELECT r - unshared, false FROM managed_internal.rows_as_json(destination_view) r) side (data, is_source)
        GROUP BY data
    ), unequal AS (
        SELECT key, data, in_source > in_destination AS is_source,
               row_number() OVER (PARTITION BY key, in_source > in_destination ORDER BY data) AS place
        FROM counted, generate_series(1, abs(in_source - in_destination))
        WHERE in_source <> in_destination
    ), pairs AS (
        SELECT key, s.data AS s, d.data AS d,
               CASE WHEN d.data IS NULL THEN 'only in source' WHEN s.data IS NULL THEN 'only in destination'
                    ELSE 'changed' END AS kind
        FROM (SELECT * FROM unequal WHERE is_source) s
        FULL JOIN (SELECT * FROM unequal WHERE NOT is_source) d USING (key, place)
    ), kinds (kind, place) AS (
        VALUES ('changed', 1), ('only in source', 2), ('only in destination', 3)
    ), findings (section, place, finding, subject, rows, source, destination) AS (
        SELECT 1, t.place, t.finding, NULL, coalesce(t.rows, 0)::bigint, NULL, NULL
        FROM (SELECT sum(in_source), sum(in_destination), sum(least(in_source, in_destination)) FROM counted) c (s, d, m),
             LATERAL (VALUES (1, 'rows in source', s), (2, 'rows in destination', d), (3, 'rows equal', m)) t (place, finding, rows)
      UNION ALL
        SELECT 2, place, 'rows ' || kind, NULL, (SELECT count(*) FROM pairs p WHERE p.kind = k.kind), NULL, NULL
        FROM kinds k
      UNION ALL
        SELECT 3, 1, 'keys repeated', NULL, count(*), NULL, NULL
        FROM (SELECT FROM counted WHERE compared <> '{}' GROUP BY key HAVING greatest(sum(in_source), sum(in_destination)) > 1) r
        HAVING count(*) > 0
      UNION ALL
        SELECT 4, c.place, 'values changed', c.name, count(*), NULL, NULL
        FROM pairs, unnest(compared) WITH ORDINALITY c (name, place)
        WHERE s -> c.name <> d -> c.name
        GROUP BY c.name, c.place
      UNION ALL
        SELECT 4 + k.place, row_number() OVER (ORDER BY p.key), 'sample ' || k.kind,
               CASE WHEN compared <> '{}' THEN p.key::text END, NULL, (s - equal)::text, (d - equal)::text
        FROM kinds k,
             LATERAL (SELECT * FROM pairs WHERE pairs.kind = k.kind ORDER BY key, s, d LIMIT samples) p,
             LATERAL (SELECT array(SELECT e.key FROM jsonb_each(s) e WHERE e.value = d -> e.key)) same (equal)
    )
    SELECT finding, subject, rows, source, destination FROM findings ORDER BY section, place
$$;
COMMENT ON FUNCTION managed_internal.diff_rows IS 'How the rows of two views differ. The key is the shared columns that are not "compared".';

CREATE OR REPLACE FUNCTION managed_internal.diff_views(source_view regclass, destination_view regclass, key text[], samples integer)
RETURNS TABLE (finding text, subject text, rows bigint, source text, destination text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shared text[];
    unshared text[];
    wanted text;
BEGIN
    IF samples IS NULL OR samples < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'samples must be zero or more';
    END IF;
    SELECT coalesce(array_agg(name) FILTER (WHERE num_nulls(source_type, destination_type) = 0), '{}'),
           coalesce(array_agg(name) FILTER (WHERE num_nulls(source_type, destination_type) = 1), '{}')
    INTO shared, unshared
    FROM managed_internal.paired_columns(source_view, destination_view);

    IF coalesce(cardinality(key), 0) = 0 THEN
        RAISE NOTICE 'no key and no grain: comparing whole rows'
            USING HINT = 'Pass key, or give the model a grain, to see which values changed.';
        key := shared;
    END IF;
    FOREACH wanted IN ARRAY key LOOP
        IF array_position(shared, wanted) IS NULL THEN
            RAISE undefined_column
                USING MESSAGE = format('key column "%s" is not in both %s and %s', wanted, source_view, destination_view);
        END IF;
    END LOOP;

    RETURN QUERY
    SELECT CASE WHEN destination_type IS NULL THEN 'column added' WHEN source_type IS NULL THEN 'column removed'
                ELSE 'column retyped' END, name, NULL::bigint, source_type, destination_type
    FROM managed_internal.paired_columns(source_view, destination_view)
    WHERE source_type IS DISTINCT FROM destination_type;

    RETURN QUERY
    SELECT * FROM managed_internal.diff_rows(
        source_view, destination_view, unshared, array(SELECT c FROM unnest(shared) c WHERE c <> ALL (key)), samples);
END
$$;
COMMENT ON FUNCTION managed_internal.diff_views IS 'How two views differ, in columns and in rows.';

-- The body is bound when it is created, so the caller's search_path serves only
-- to find the model.
CREATE OR REPLACE FUNCTION managed.table_diff(
    model text, source text, destination text = 'prod', key text[] = NULL, samples integer = 20)
RETURNS TABLE (finding text, subject text, rows bigint, source text, destination text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT diff.*
    FROM managed_internal.deployed_view(table_diff.model, table_diff.source) s
    CROSS JOIN managed_internal.deployed_view(table_diff.model, table_diff.destination) d
    CROSS JOIN LATERAL (
        SELECT 'data timestamp', NULL, NULL::bigint, ss.data_timestamp::text, ds.data_timestamp::text
        FROM managed.status ss, managed.status ds
        WHERE (ss.model, ss.environment, ds.model, ds.environment) = (s.model, s.environment, d.model, d.environment)
          AND ss.physical_table <> ds.physical_table AND ss.data_timestamp <> ds.data_timestamp
      UNION ALL
        SELECT * FROM managed_internal.diff_views(s.view, d.view, coalesce(key, s.grain, d.grain), samples)
    ) diff;
END;
COMMENT ON FUNCTION managed.table_diff IS 'Compares a model in two environments by key, or else by its grain: columns, row counts and sample rows.';

REVOKE ALL ON FUNCTION
    managed_internal.deployed_view, managed_internal.paired_columns, managed_internal.rows_as_json,
    managed_internal.diff_rows, managed_internal.diff_views, managed.table_diff
FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    managed_internal.deployed_view, managed_internal.paired_columns, managed_internal.rows_as_json,
    managed_internal.diff_rows, managed_internal.diff_views, managed.table_diff
TO managed_models_user;
