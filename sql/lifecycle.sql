-- docs/lifecycle.md: from an edit to production, and back.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount int, status text);
INSERT INTO orders VALUES (1, 1, 10, 'paid'), (2, 1, 20, 'open'), (3, 2, 30, 'paid');
SELECT managed.create_model('regress_shop.orders', 'SELECT id, customer_id, amount FROM orders', '1 day');
SELECT managed.create_model('regress_shop.totals',
    'SELECT customer_id, sum(amount) AS total FROM regress_shop.orders GROUP BY customer_id', '1 day');
SELECT model, change, action FROM managed.apply();

-- Layout is no change, and a lag is altered in place.
UPDATE managed.models SET query = replace(query, ' FROM', E'\n  from');
SELECT model, change, action FROM managed.plan();
UPDATE managed.models SET physical_properties = '{"target_lag": "2 days"}' WHERE name = 'regress_shop.totals';
SELECT model, change, action FROM managed.apply();

-- An edit is built in dev, and prod stays as it is.
UPDATE managed.models SET query = query || $$ WHERE status = 'paid'$$ WHERE name = 'regress_shop.orders';
SELECT model, change, action FROM managed.plan('dev', forward_only => true);
SELECT model, change, action FROM managed.apply('dev');
SELECT customer_id, p.total AS prod, d.total AS dev
FROM regress_shop.totals p FULL JOIN regress_shop__dev.totals d USING (customer_id) ORDER BY 1;

-- Promoting only moves the views.
SELECT model, change, action FROM managed.promote('dev');
SELECT * FROM regress_shop.totals ORDER BY 1;

-- A rollback catches the old tables up.
INSERT INTO orders VALUES (4, 2, 5, 'open');
SELECT model, change, action FROM managed.rollback();
SELECT * FROM regress_shop.totals ORDER BY 1;
SELECT environment, operation FROM managed.deployments ORDER BY id;

-- In one transaction, so that the worker's janitor cannot come between
BEGIN;
SELECT managed.invalidate('dev');
SELECT type, name, action FROM managed.janitor(ignore_ttl => true) ORDER BY type COLLATE "C", name COLLATE "C";
COMMIT;
SELECT environment FROM managed.environments;

DROP EXTENSION managed_models CASCADE;
DROP TABLE orders;
