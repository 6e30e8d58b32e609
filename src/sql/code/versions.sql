CREATE OR REPLACE FUNCTION managed_internal.too_many_failures(failures integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN failures >= 5;
COMMENT ON FUNCTION managed_internal.too_many_failures IS 'Whether so many scheduled failures in a row suspend a version.';
