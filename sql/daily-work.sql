-- docs/daily-work.md: audits, time travel, comparing environments, lineage and export.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE orders AS SELECT i AS id, i % 2 AS customer_id FROM generate_series(1, 5) i;
SELECT managed.create_model($$
  MODEL (name regress_shop.orders, kind MANAGED, grain id,
         physical_properties (target_lag = '1 day', refresh_mode = INCREMENTAL, data_retention_time_in_days = 1),
         audits (not_null(columns := id), unique_values_non_blocking(columns := customer_id)));
  SELECT id, customer_id FROM orders
$$);
SELECT model, change FROM managed.apply();
SELECT audit, blocking, offending_rows FROM managed.audit('regress_shop.orders');

SELECT clock_timestamp() AS earlier \gset
UPDATE orders SET customer_id = 7 WHERE id = 1;
SELECT action FROM managed.refresh('regress_shop.orders');
\set query 'TABLE orders'
(TABLE regress_shop.orders EXCEPT ALL :query) UNION ALL (:query EXCEPT ALL TABLE regress_shop.orders);
SELECT * FROM managed.at(NULL::regress_shop.orders, :'earlier') WHERE id = 1;
SELECT weight, data FROM managed.changes('regress_shop.orders', :'earlier') ORDER BY weight;

-- A blocking audit stops a deployment.
UPDATE managed.models SET query = 'SELECT nullif(id, 1) AS id, customer_id FROM orders';
SELECT model, change FROM managed.apply();

UPDATE managed.models SET query = 'SELECT id, id % 3 AS customer_id FROM orders WHERE id > 1';
SELECT model, change FROM managed.apply('dev');
SELECT * FROM managed.table_diff('regress_shop.orders', 'dev', samples => 1) WHERE finding <> 'data timestamp';

-- Without the state and the lag, which move
SELECT split_part(line, ',', 1) AS line FROM managed.lineage() line;

-- Defining what was exported changes no plan.
SELECT string_to_table(managed.export_model('regress_shop.orders'), E'\n') AS file;
SELECT managed.create_model(managed.export_model('regress_shop.orders'));
SELECT model, change FROM managed.plan('dev');

DROP EXTENSION managed_models CASCADE;
DROP TABLE orders;
