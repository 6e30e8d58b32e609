-- Called by the SQL that maintains stages, as the model's role: the clock, long keys, and tallies of floats and spellings.

CREATE OR REPLACE FUNCTION managed_internal.data_timestamp() RETURNS timestamptz
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_sql_data_timestamp';
COMMENT ON FUNCTION managed_internal.data_timestamp IS 'What the clock reads in the refresh that is running.';

CREATE OR REPLACE FUNCTION managed_internal.key_hash_on(so_far bigint, VARIADIC "any") RETURNS bigint
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_sql_key_hash_on';
COMMENT ON FUNCTION managed_internal.key_hash_on IS 'Continues key_hash with more parts of a key.';

CREATE OR REPLACE FUNCTION managed_internal.float_step(internal, anyelement) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_step';
COMMENT ON FUNCTION managed_internal.float_step IS 'Part of the tallies of floats.';

CREATE OR REPLACE FUNCTION managed_internal.float_spread_step(internal, anyelement) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_spread_step';
COMMENT ON FUNCTION managed_internal.float_spread_step IS 'Part of the tallies of floats.';

CREATE OR REPLACE FUNCTION managed_internal.float_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_combine';
COMMENT ON FUNCTION managed_internal.float_combine IS 'Part of the tallies of floats.';

CREATE OR REPLACE FUNCTION managed_internal.float_write(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_write';
COMMENT ON FUNCTION managed_internal.float_write IS 'Part of the tallies of floats.';

CREATE OR REPLACE FUNCTION managed_internal.float_read(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_read';
COMMENT ON FUNCTION managed_internal.float_read IS 'Part of the tallies of floats.';

-- In an aggregate of somebody else's, these would trust a state that is not ours.
REVOKE ALL ON FUNCTION managed_internal.float_step, managed_internal.float_spread_step,
    managed_internal.float_combine, managed_internal.float_write, managed_internal.float_read FROM PUBLIC;

CREATE OR REPLACE AGGREGATE managed_internal.float_tally(anyelement) (
    STYPE = internal, SSPACE = 192, PARALLEL = SAFE,
    SFUNC = managed_internal.float_step,
    COMBINEFUNC = managed_internal.float_combine,
    FINALFUNC = managed_internal.float_write,
    SERIALFUNC = managed_internal.float_write,
    DESERIALFUNC = managed_internal.float_read
);
COMMENT ON AGGREGATE managed_internal.float_tally(anyelement) IS 'The exact sum of floats, which they can be taken out of again.';

CREATE OR REPLACE AGGREGATE managed_internal.float_spread_tally(anyelement) (
    STYPE = internal, SSPACE = 192, PARALLEL = SAFE,
    SFUNC = managed_internal.float_spread_step,
    COMBINEFUNC = managed_internal.float_combine,
    FINALFUNC = managed_internal.float_write,
    SERIALFUNC = managed_internal.float_write,
    DESERIALFUNC = managed_internal.float_read
);
COMMENT ON AGGREGATE managed_internal.float_spread_tally(anyelement) IS 'A float_tally, with the sum of the squares.';

CREATE OR REPLACE FUNCTION managed_internal.float_merge(stored bytea, added bytea, removed bytea) RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_merge';
COMMENT ON FUNCTION managed_internal.float_merge IS 'A tally of floats after a change.';

CREATE OR REPLACE FUNCTION managed_internal.real_sum(bytea) RETURNS real
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_real_sum';
COMMENT ON FUNCTION managed_internal.real_sum IS 'The sum of the tallied values, as a real.';

CREATE OR REPLACE FUNCTION managed_internal.float_sum(bytea) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_sum';
COMMENT ON FUNCTION managed_internal.float_sum IS 'The sum of the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.float_average(bytea) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_average';
COMMENT ON FUNCTION managed_internal.float_average IS 'The avg of the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.float_var_pop(bytea) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_var_pop';
COMMENT ON FUNCTION managed_internal.float_var_pop IS 'The var_pop of the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.float_var_samp(bytea) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_var_samp';
COMMENT ON FUNCTION managed_internal.float_var_samp IS 'The var_samp of the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.float_stddev_pop(bytea) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_stddev_pop';
COMMENT ON FUNCTION managed_internal.float_stddev_pop IS 'The stddev_pop of the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.float_stddev_samp(bytea) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_float_stddev_samp';
COMMENT ON FUNCTION managed_internal.float_stddev_samp IS 'The stddev_samp of the tallied values.';

CREATE OR REPLACE FUNCTION managed_internal.spellings_step(bigint[], bigint) RETURNS bigint[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_spellings_step';
COMMENT ON FUNCTION managed_internal.spellings_step IS 'Part of the aggregate spellings.';

CREATE OR REPLACE FUNCTION managed_internal.spellings_combine(bigint[], bigint[]) RETURNS bigint[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_spellings_merge';
COMMENT ON FUNCTION managed_internal.spellings_combine IS 'Part of the aggregate spellings.';

CREATE OR REPLACE AGGREGATE managed_internal.spellings(image_hash bigint) (
    STYPE = bigint[], INITCOND = '{}', PARALLEL = SAFE,
    SFUNC = managed_internal.spellings_step,
    COMBINEFUNC = managed_internal.spellings_combine
);
COMMENT ON AGGREGATE managed_internal.spellings(bigint) IS 'How many rows of a group spell its key in each way.';

CREATE OR REPLACE FUNCTION managed_internal.spellings_merge(stored bigint[], added bigint[], removed bigint[]) RETURNS bigint[]
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_spellings_merge';
COMMENT ON FUNCTION managed_internal.spellings_merge IS 'Those counts after a change.';

CREATE OR REPLACE FUNCTION managed_internal.has_spelling(bigint[], image_hash bigint) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'mm_has_spelling';
COMMENT ON FUNCTION managed_internal.has_spelling IS 'Whether any row is counted under that spelling.';
