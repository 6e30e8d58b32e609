CREATE OR REPLACE VIEW managed_internal.local_pointers AS
SELECT p.environment, p.model, s.kind, s.version, s.preview, p.suspended,
       s.definition, s.target_lag, s.parents, p.snapshot_id, v.id AS version_id
FROM managed_internal.pointers p
JOIN managed_internal.snapshots s ON s.id = p.snapshot_id
LEFT JOIN managed_internal.versions v ON (v.version, v.preview) = (s.version, s.preview)
WHERE p.target = '';
COMMENT ON VIEW managed_internal.local_pointers IS 'The pointers in this database. An EXTERNAL model has no version_id.';

CREATE OR REPLACE VIEW managed_internal.deployers AS
SELECT d.target, d.environment, d.deployed_by
FROM managed_internal.deployments d
JOIN managed_internal.environments e ON (e.target, e.name) = (d.target, d.environment)
WHERE d.deployed_at >= e.created_at;
COMMENT ON VIEW managed_internal.deployers IS 'Who has deployed to each environment since it was created.';

-- Without prod, the newest snapshot has the last word.  Anybody can make an environment that
-- shares prod's tables, so one that the model's role has never deployed to is suspended with prod.
CREATE OR REPLACE VIEW managed_internal.demands AS
SELECT s.target, s.version, s.preview,
       (pg_catalog.array_agg(s.id ORDER BY p.environment = 'prod' DESC, s.id DESC))[1] AS snapshot_id,
       pg_catalog.min(s.target_lag) AS target_lag,
       pg_catalog.bool_and(CASE
           WHEN p.suspended OR NOT EXISTS (
               SELECT FROM managed_internal.pointers prod
               JOIN managed_internal.snapshots shown ON shown.id = prod.snapshot_id
               WHERE (prod.target, prod.environment, prod.model) = (p.target, 'prod', p.model)
                 AND prod.suspended AND shown.version = s.version)
           THEN p.suspended
           ELSE NOT EXISTS (
               SELECT FROM managed_internal.deployers d
               WHERE (d.target, d.environment) = (p.target, p.environment)
                 AND pg_catalog.pg_has_role(pg_catalog.to_regrole(pg_catalog.quote_ident(d.deployed_by)),
                                            pg_catalog.to_regrole(pg_catalog.quote_ident(s.definition ->> 'role')),
                                            'MEMBER')) END) AS suspended
FROM managed_internal.pointers p
JOIN managed_internal.snapshots s ON s.id = p.snapshot_id
GROUP BY s.target, s.version, s.preview;
COMMENT ON VIEW managed_internal.demands IS 'What the environments that share a version ask of it together.';
