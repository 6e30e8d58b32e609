CREATE OR REPLACE FUNCTION managed_internal.too_many_failures(failures integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN failures >= 5;
COMMENT ON FUNCTION managed_internal.too_many_failures IS 'Whether so many scheduled failures in a row suspend a version.';

-- Only for reading: an UPDATE by ctid would miss a row that changes meanwhile.
CREATE OR REPLACE FUNCTION managed_internal.progress_place(version_id bigint) RETURNS tid
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'mm_sql_progress_place';
COMMENT ON FUNCTION managed_internal.progress_place IS 'The ctid of a version''s progress, at a cost that a long reader does not raise.';
REVOKE ALL ON FUNCTION managed_internal.progress_place FROM PUBLIC;
