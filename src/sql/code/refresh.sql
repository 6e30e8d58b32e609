COMMENT ON TYPE managed.refresh_result IS 'What one refresh did.';
COMMENT ON COLUMN managed.refresh_result.model IS 'The model that was refreshed.';
COMMENT ON COLUMN managed.refresh_result.action IS 'NO_DATA, INCREMENTAL, FULL or REINITIALIZE.';
COMMENT ON COLUMN managed.refresh_result.rows_inserted IS 'Rows that came; an updated row counts here and as deleted.';
COMMENT ON COLUMN managed.refresh_result.rows_deleted IS 'Rows that went.';
COMMENT ON COLUMN managed.refresh_result.data_timestamp IS 'The instant at which the table now equals its query.';
COMMENT ON COLUMN managed.refresh_result.duration IS 'How long it took.';

CREATE OR REPLACE FUNCTION managed.refresh(model text, environment text DEFAULT 'prod',
                                force_full boolean DEFAULT false, target text DEFAULT NULL)
RETURNS SETOF managed.refresh_result
LANGUAGE c ROWS 5 AS 'MODULE_PATHNAME', 'mm_sql_refresh';
COMMENT ON FUNCTION managed.refresh IS
    'Refreshes a model and its managed upstream at one data timestamp, in this transaction.';

CREATE OR REPLACE FUNCTION managed.verify(model text, environment text DEFAULT 'prod') RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_verify';
COMMENT ON FUNCTION managed.verify IS
    'Refreshes a model, then counts the rows by which it differs from its query.';

CREATE OR REPLACE FUNCTION managed.explain(model text, environment text DEFAULT 'prod') RETURNS SETOF text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mm_sql_explain';
COMMENT ON FUNCTION managed.explain IS
    'Shows how a model is maintained, and which indexes its sources are missing.';

CREATE OR REPLACE FUNCTION managed.at(model anyelement, instant timestamptz) RETURNS SETOF anyelement
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_at';
COMMENT ON FUNCTION managed.at IS
    'The rows that a model had at an instant within its retention. Pass it as NULL::schema.model.';

CREATE OR REPLACE FUNCTION managed.changes(model text, since timestamptz, environment text DEFAULT 'prod')
RETURNS TABLE (data_timestamp timestamptz, weight integer, data jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_sql_changes';
COMMENT ON FUNCTION managed.changes IS
    'The rows that came (+1) to a model and went (-1) after an instant within its retention.';

CREATE OR REPLACE FUNCTION managed_internal.refuse_table_write() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_refuse_table_write';
COMMENT ON FUNCTION managed_internal.refuse_table_write IS 'Guards the tables of models and stages.';

-- The rest is called by the SQL that maintains stages, as the model's role.

CREATE OR REPLACE FUNCTION managed_internal.key_hash(VARIADIC "any") RETURNS bigint
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_sql_key_hash';
COMMENT ON FUNCTION managed_internal.key_hash IS 'The same for keys that are equal.';

CREATE OR REPLACE FUNCTION managed_internal.image_hash(VARIADIC "any") RETURNS bigint
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_sql_image_hash';
COMMENT ON FUNCTION managed_internal.image_hash IS 'The same for values that are identical.';

CREATE OR REPLACE FUNCTION managed_internal.row_hash(record) RETURNS bigint
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_sql_row_hash';
COMMENT ON FUNCTION managed_internal.row_hash IS 'The key of a row, for the index on a table that has no column for it.';

CREATE OR REPLACE FUNCTION managed_internal.tally_step(internal, numeric, bigint) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_step';
CREATE OR REPLACE FUNCTION managed_internal.tally_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_combine';
CREATE OR REPLACE FUNCTION managed_internal.tally_final(internal) RETURNS numeric[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_write';
CREATE OR REPLACE FUNCTION managed_internal.tally_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_write';
CREATE OR REPLACE FUNCTION managed_internal.tally_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_read';
COMMENT ON FUNCTION managed_internal.tally_step IS 'Part of the aggregate tally.';
COMMENT ON FUNCTION managed_internal.tally_combine IS 'Part of the aggregate tally.';
COMMENT ON FUNCTION managed_internal.tally_final IS 'Part of the aggregate tally.';
COMMENT ON FUNCTION managed_internal.tally_serialize IS 'Part of the aggregate tally.';
COMMENT ON FUNCTION managed_internal.tally_deserialize IS 'Part of the aggregate tally.';

CREATE OR REPLACE AGGREGATE managed_internal.tally(value numeric, weight bigint) (
    STYPE = internal, SSPACE = 96, PARALLEL = SAFE,
    SFUNC = managed_internal.tally_step,
    COMBINEFUNC = managed_internal.tally_combine,
    FINALFUNC = managed_internal.tally_final,
    SERIALFUNC = managed_internal.tally_serialize,
    DESERIALFUNC = managed_internal.tally_deserialize
);
COMMENT ON AGGREGATE managed_internal.tally(numeric, bigint) IS 'A sum that values can be taken out of again.';

-- In an aggregate of somebody else's, these would trust a state that is not ours.
REVOKE ALL ON FUNCTION managed_internal.tally_step, managed_internal.tally_combine,
    managed_internal.tally_final, managed_internal.tally_serialize,
    managed_internal.tally_deserialize FROM PUBLIC;

CREATE OR REPLACE FUNCTION managed_internal.tally_merge(stored numeric[], change numeric[]) RETURNS numeric[]
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_merge';
COMMENT ON FUNCTION managed_internal.tally_merge IS 'A tally after a change.';

CREATE OR REPLACE FUNCTION managed_internal.tally_sum(numeric[]) RETURNS numeric
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_sum';
COMMENT ON FUNCTION managed_internal.tally_sum IS 'What sum gives for the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.tally_average(numeric[]) RETURNS numeric
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_tally_average';
COMMENT ON FUNCTION managed_internal.tally_average IS 'What avg gives for the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.keep_first(anyelement, anyelement) RETURNS anyelement
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_keep_first';
COMMENT ON FUNCTION managed_internal.keep_first IS 'Part of the aggregate any_value.';

CREATE OR REPLACE AGGREGATE managed_internal.any_value(anyelement) (
    STYPE = anyelement, PARALLEL = SAFE, SFUNC = managed_internal.keep_first
);
COMMENT ON AGGREGATE managed_internal.any_value(anyelement) IS 'The value of a column that the group determines.';
