CREATE OR REPLACE VIEW managed_internal.local_pointers AS
SELECT p.environment, p.model, s.kind, s.version, s.preview, p.suspended,
       s.definition, s.target_lag, s.parents, p.snapshot_id, v.id AS version_id
FROM managed_internal.pointers p
JOIN managed_internal.snapshots s ON s.id = p.snapshot_id
LEFT JOIN managed_internal.versions v ON (v.version, v.preview) = (s.version, s.preview)
WHERE p.target = '';
COMMENT ON VIEW managed_internal.local_pointers IS 'The pointers in this database. An EXTERNAL model has no version_id.';

-- Without prod, the newest snapshot has the last word.
CREATE OR REPLACE VIEW managed_internal.demands AS
SELECT s.target, s.version, s.preview,
       (pg_catalog.array_agg(s.id ORDER BY p.environment = 'prod' DESC, s.id DESC))[1] AS snapshot_id,
       pg_catalog.min(s.target_lag) AS target_lag,
       pg_catalog.bool_and(p.suspended) AS suspended
FROM managed_internal.pointers p
JOIN managed_internal.snapshots s ON s.id = p.snapshot_id
GROUP BY s.target, s.version, s.preview;
COMMENT ON VIEW managed_internal.demands IS 'What the environments that share a version ask of it together.';
