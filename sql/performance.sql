-- docs/performance.md: how AUTO chooses, and that only the rows that differ are written.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE orders AS SELECT i AS id, i % 100 AS customer, 1 AS amount FROM generate_series(1, 30000) i;
ANALYZE orders;
\set query 'SELECT customer, sum(amount) FROM orders GROUP BY customer'
SELECT managed.create_model('totals', :'query', '1 day');
SELECT model, action FROM managed.apply();

-- Nothing pending
SELECT action, rows_inserted, rows_deleted FROM managed.refresh('totals');
(TABLE totals EXCEPT ALL :query) UNION ALL (:query EXCEPT ALL TABLE totals);

-- A small change
UPDATE orders SET amount = 2 WHERE id <= 3;
SELECT action, rows_inserted, rows_deleted FROM managed.refresh('totals');
(TABLE totals EXCEPT ALL :query) UNION ALL (:query EXCEPT ALL TABLE totals);

-- With more changes than rows a full refresh is cheaper, and it too writes only the groups that differ.
UPDATE orders SET amount = 3 WHERE customer < 90;
UPDATE orders SET amount = 4 WHERE customer < 90;
SELECT action, rows_inserted, rows_deleted FROM managed.refresh('totals');
(TABLE totals EXCEPT ALL :query) UNION ALL (:query EXCEPT ALL TABLE totals);

DROP EXTENSION managed_models CASCADE;
DROP TABLE orders;
