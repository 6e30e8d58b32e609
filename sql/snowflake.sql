-- docs/snowflake.md: a deployment to a target only queues statements.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

-- The transaction is rolled back, so nothing is ever sent.
BEGIN;
CREATE SERVER regress_sf FOREIGN DATA WRAPPER managed_snowflake
  OPTIONS (account 'org-account', database 'ANALYTICS', warehouse 'ETL', url 'https://127.0.0.1:1');
CREATE USER MAPPING FOR CURRENT_USER SERVER regress_sf OPTIONS (token 'unused', token_type 'OAUTH');
CREATE TABLE orders (customer_id int, amount numeric(10, 2));
SELECT managed.create_model('regress_shop.totals',
  'SELECT customer_id, sum(amount) AS revenue FROM orders GROUP BY customer_id', '1 day');

SELECT model, change, action FROM managed.apply(target => 'regress_sf');
SELECT model, change, action FROM managed.plan(target => 'regress_sf');
SELECT model, action FROM managed.refresh('regress_shop.totals', target => 'regress_sf');
UPDATE managed.models SET physical_properties = '{"target_lag": "2 days"}';
SELECT model, change, action FROM managed.apply(target => 'regress_sf');
SELECT state, attempts, substring(statement FROM '^[A-Z ]+(?= )') AS command FROM managed.push_log ORDER BY id;

-- The target has environments of its own, and nothing was built here.
SELECT environment, target FROM managed.environments;
SELECT to_regclass('regress_shop.totals');

-- Snowflake takes no lag under a minute.
UPDATE managed.models SET physical_properties = '{"target_lag": "5 seconds"}';
SELECT model, change, action FROM managed.plan(target => 'regress_sf');
ROLLBACK;

DROP EXTENSION managed_models;
