-- docs/models.md: three ways to define a model, the kinds, and what is refused.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE orders AS SELECT i AS id, i % 2 AS customer_id FROM generate_series(1, 5) i;

-- A file as people type it, which may read a model that is not defined yet
SELECT managed.create_model($$
  -- Every late order.
  model (Name regress_shop.orders, tags [core], grain id,);
  SELECT id, -- the key
         customer_id,
  FROM regress_shop.late;
$$);
SELECT managed.create_model('regress_shop.late', 'SELECT * FROM orders WHERE id > 2', '1 day');
INSERT INTO managed.models (name, kind, query)
VALUES ('regress_shop.total', 'FULL', 'SELECT count(*) FROM regress_shop.orders');
SELECT name, kind, description, column_comments FROM managed.models ORDER BY name COLLATE "C";

-- Defining builds nothing.
SELECT to_regclass('regress_shop.orders');
SELECT model, change, action FROM managed.apply();
SELECT * FROM regress_shop.orders ORDER BY id;
TABLE regress_shop.total;
SELECT col_description('regress_shop.orders'::regclass, 1);

-- A mistake is reported with its place.
SELECT managed.create_model($$MODEL (name regress_shop.bad, kind MANAGED,
  physical_properties (target_lags = '1 day')); SELECT 1$$);

-- A kind that is not supported, a query that writes, and MANAGED without a lag
\set VERBOSITY sqlstate
SELECT managed.create_model('MODEL (name a, kind SEED); SELECT 1');
SELECT managed.create_model('a', 'DELETE FROM orders', '1 day');
UPDATE managed.models SET kind = 'MANAGED';
\set VERBOSITY terse

-- A model keeps its settings until it is told to take the session's.
SET TimeZone = 'Europe/Oslo';
UPDATE managed.models SET settings = NULL WHERE name = 'regress_shop.total';
SELECT name FROM managed.models WHERE settings ->> 'TimeZone' = 'Europe/Oslo';

SELECT managed.drop_model('regress_shop.total');
SELECT model, change, action FROM managed.apply();

DROP EXTENSION managed_models CASCADE;
DROP TABLE orders;
