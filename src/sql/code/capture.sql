-- Anybody may restore a dump of a captured table.  The function ignores every
-- trigger but the two that the extension expects.
CREATE OR REPLACE FUNCTION managed_internal.capture() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_capture_trigger';
COMMENT ON FUNCTION managed_internal.capture() IS 'Appends a change to the log of its table.';

CREATE OR REPLACE FUNCTION managed_internal.before_drop_extension() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mm_before_drop_extension';
COMMENT ON FUNCTION managed_internal.before_drop_extension() IS 'Locks the captured tables in an order that spares their writers.';
REVOKE ALL ON FUNCTION managed_internal.before_drop_extension() FROM PUBLIC;
