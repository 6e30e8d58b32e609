-- docs/incremental.md: what is maintained from its changes, and what is not.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE customers (id int PRIMARY KEY, region text);
CREATE TABLE orders (id int PRIMARY KEY, customer int, amount numeric);
INSERT INTO customers VALUES (1, 'north'), (2, 'south'), (3, NULL);
INSERT INTO orders SELECT i, i % 4, i FROM generate_series(1, 12) i;

INSERT INTO managed.models (name, query, physical_properties)
SELECT name, query, '{"target_lag": "1 day", "refresh_mode": "INCREMENTAL"}' FROM (VALUES
    ('filter', 'SELECT id, amount * 2 AS twice FROM orders WHERE amount > 1'),
    ('inner_join', 'SELECT region, amount FROM orders JOIN customers c ON c.id = customer'),
    ('outer_join', 'SELECT region, amount FROM orders FULL JOIN customers c ON c.id = customer'),
    ('totals', 'SELECT customer, count(*), avg(amount), max(amount) FROM orders GROUP BY customer'),
    ('ranks', 'SELECT id, rank() OVER (PARTITION BY customer ORDER BY amount) FROM orders'),
    ('set_operation', 'SELECT customer FROM orders EXCEPT ALL SELECT id FROM customers'),
    ('subquery', 'SELECT id FROM orders WHERE amount > (SELECT avg(amount) FROM orders)')) m (name, query);
SELECT managed.create_model('volatile', 'SELECT id FROM orders WHERE random() < 2', '1 day');
SELECT model, refresh_mode FROM managed.apply() ORDER BY model COLLATE "C";

INSERT INTO orders VALUES (13, 1, 100), (14, NULL, 5);
UPDATE orders SET customer = 2 WHERE id = 1;
DELETE FROM orders WHERE id = 12;
UPDATE customers SET region = 'east' WHERE id = 2;
SELECT model, action FROM managed.models, managed.refresh(name) ORDER BY model COLLATE "C";

CREATE FUNCTION pg_temp.differences(model text, query text, OUT n bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) FROM ((TABLE %1$s EXCEPT ALL (%2$s)) UNION ALL ((%2$s) EXCEPT ALL TABLE %1$s)) d',
                   model, query) INTO n;
END $$;
SELECT name, pg_temp.differences(name, query) FROM managed.models ORDER BY name COLLATE "C";

-- The index that a source lacks is named.
SELECT line FROM managed.explain('inner_join') line WHERE line LIKE 'CREATE INDEX%';

-- What cannot be incremental is refused if it must be.
SELECT managed.create_model('volatile', 'SELECT id FROM orders WHERE random() < 2', '1 day', 'INCREMENTAL');
\set VERBOSITY sqlstate
SELECT model FROM managed.plan();

DROP EXTENSION managed_models CASCADE;
DROP TABLE customers, orders;
