CREATE PROCEDURE pg_temp.wait_for_worker() LANGUAGE plpgsql AS $$
DECLARE
    written timestamptz := clock_timestamp();
BEGIN
    WHILE EXISTS (SELECT FROM managed.status WHERE data_timestamp < written) LOOP
        IF clock_timestamp() > written + interval '1 minute' THEN
            RAISE EXCEPTION 'the models did not catch up within a minute';
        END IF;
        PERFORM pg_sleep(0.1);
        COMMIT;
    END LOOP;
END
$$;

\echo '== Sample data: 1,000 customers and 100,000 orders\n'

CREATE SCHEMA raw;
CREATE TABLE raw.customers (id int PRIMARY KEY, name text, region text);
CREATE TABLE raw.orders (id serial PRIMARY KEY, customer_id int, amount numeric(10,2));
INSERT INTO raw.customers
SELECT i, 'customer ' || i, (ARRAY['north', 'south', 'east', 'west'])[1 + i % 4] FROM generate_series(1, 1000) i;
INSERT INTO raw.orders (customer_id, amount)
SELECT 1 + i % 1000, i % 997 / 10.0 FROM generate_series(1, 100000) i;
CREATE INDEX ON raw.orders (customer_id);
ANALYZE raw.customers, raw.orders;

\echo '== A chain of three models\n'
\set ECHO queries

SELECT managed.create_model($$
  MODEL (name sales.by_customer, kind MANAGED, physical_properties (target_lag = 'DOWNSTREAM'));
  SELECT c.id, c.name, c.region, count(*) AS orders, sum(o.amount) AS revenue
  FROM raw.orders o JOIN raw.customers c ON c.id = o.customer_id
  GROUP BY c.id, c.name, c.region
$$);

SELECT managed.create_model($$
  MODEL (name sales.by_region, kind MANAGED, physical_properties (target_lag = '1 second'));
  SELECT region, sum(orders) AS orders, sum(revenue) AS revenue FROM sales.by_customer GROUP BY region
$$);

SELECT managed.create_model($$
  MODEL (name sales.best_customers, kind MANAGED, physical_properties (target_lag = '1 second'));
  SELECT name, sum(revenue) AS revenue FROM sales.by_customer GROUP BY name ORDER BY 2 DESC, 1 LIMIT 3
$$);

SELECT model, change, action, refresh_mode FROM managed.apply();
SELECT * FROM sales.by_region ORDER BY region;
SELECT * FROM sales.best_customers ORDER BY revenue DESC;

\echo '== Write to the sources, and give the background worker a second\n'

INSERT INTO raw.orders (customer_id, amount) VALUES (7, 25000), (8, 19.99);
UPDATE raw.customers SET region = 'overseas' WHERE id = 42;
DELETE FROM raw.orders WHERE id <= 10;
CALL pg_temp.wait_for_worker();

\echo '\n== Nobody asked for a refresh\n'

SELECT * FROM sales.by_region ORDER BY region;
SELECT * FROM sales.best_customers ORDER BY revenue DESC;
SELECT model, state, target_lag, lag, refresh_mode FROM managed.status ORDER BY model;
SELECT model, trigger, action, rows_inserted, rows_deleted, duration FROM managed.refresh_history ORDER BY started_at;
