-- From a model file to a deployed, audited view, and back to a file.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE orders AS SELECT i AS id, i % 2 AS customer_id FROM generate_series(1, 5) i;

SELECT managed.create_model($$
  -- Every order.
  model (Name regress_shop.orders, tags [core], grain id,
         audits (not_null(columns := id), unique_values_non_blocking(columns := customer_id)),);
  SELECT id, -- the key
         customer_id,
  FROM orders;
$$);
SELECT name, kind, description, column_comments FROM managed.models;

\set VERBOSITY sqlstate
SELECT managed.create_model('MODEL (name a, kind SEED); SELECT 1');
SELECT managed.create_model('a', 'DELETE FROM orders', '1 hour');
UPDATE managed.models SET kind = 'MANAGED';
\set VERBOSITY terse

SELECT model, change FROM managed.apply();
SELECT audit, offending_rows FROM managed.audit('regress_shop.orders');
SELECT managed.lineage();
SELECT string_to_table(managed.export_model('regress_shop.orders'), E'\n') AS file;

UPDATE managed.models SET query = 'SELECT id, id % 3 AS customer_id FROM orders WHERE id > 1';
SELECT model, change FROM managed.apply('dev');
SELECT * FROM managed.table_diff('regress_shop.orders', 'dev', samples => 1);

DROP SCHEMA regress_shop, regress_shop__dev CASCADE;
DROP EXTENSION managed_models CASCADE;
DROP TABLE orders;
