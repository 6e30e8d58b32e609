-- docs/snowflake-dialect.md: a query is translated, sent as written, or refused.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE orders (id int, quantity int, boxes int, note text, placed_at timestamptz);
SET TimeZone = 'Europe/Paris';
\pset format unaligned
\pset tuples_only on

SELECT managed.create_model($$
  MODEL (name sales.gifts, kind MANAGED, physical_properties (warehouse = etl, target_lag = '1 hour 30 minutes'));
  SELECT id, quantity / boxes AS per_box, placed_at::date AS day FROM orders WHERE note ~* 'gift'
$$);
SELECT managed.snowflake_ddl('sales.gifts');

SELECT managed.create_model($$
  MODEL (name sales.latest, kind MANAGED, dialect snowflake, physical_properties (target_lag = '1 day'));
  SELECT * FROM raw.events QUALIFY row_number() OVER (PARTITION BY id ORDER BY seen DESC) = 1
$$);
SELECT managed.snowflake_ddl('sales.latest');

CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
SELECT managed.create_model('sales.doubled', 'SELECT twice(quantity) FROM orders', '1 day');
SELECT managed.snowflake_ddl('sales.doubled');

DROP EXTENSION managed_models;
DROP FUNCTION twice;
DROP TABLE orders;
