-- docs/monitoring.md: the checks, the counters, and what pg_monitor may do.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY sqlstate

CREATE TABLE orders (id int, amount int);
INSERT INTO orders VALUES (1, 10);
SELECT managed.create_model('total', 'SELECT sum(amount) FROM orders', '1 day', 'INCREMENTAL');
SELECT model, action FROM managed.apply();

-- A migration is tried, and taken back.
BEGIN;
ALTER TABLE orders DROP COLUMN amount;
DROP VIEW total;
SELECT name, ok FROM managed.health() WHERE name IN ('views', 'sources', 'suspended');
ROLLBACK;

INSERT INTO orders VALUES (2, 20);
SELECT pending_bytes > 0 AS pending FROM managed.stats;
SELECT action FROM managed.refresh('total');

CREATE ROLE regress_monitor IN ROLE pg_monitor;
SET ROLE regress_monitor;
SELECT name, ok FROM managed.health() WHERE name IN ('views', 'sources', 'suspended');
SELECT refreshes, full_refreshes, failures, rows_inserted, rows_deleted, target_lag_seconds, pending_bytes FROM managed.stats;
TABLE total;
SELECT action FROM managed.refresh('total');
RESET ROLE;

DROP EXTENSION managed_models CASCADE;
DROP TABLE orders;
DROP ROLE regress_monitor;
