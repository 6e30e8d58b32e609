-- What docs/clients.md says of the extension itself: adopting, and the way back.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
CREATE SCHEMA shop;
CREATE TABLE shop.orders (id int PRIMARY KEY, customer_id int, amount numeric);
INSERT INTO shop.orders VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30);
CREATE MATERIALIZED VIEW shop.revenue AS
    SELECT customer_id, sum(amount) AS total FROM shop.orders GROUP BY customer_id;
CREATE UNIQUE INDEX ON shop.revenue (customer_id);
COMMENT ON MATERIALIZED VIEW shop.revenue IS 'What each customer has spent.';
CREATE VIEW shop.best AS SELECT * FROM shop.revenue WHERE total > 30;

-- What cannot be carried over is named.
CREATE FUNCTION shop.all_revenue() RETURNS SETOF shop.revenue LANGUAGE sql AS 'TABLE shop.revenue';
SELECT model FROM managed.adopt('shop.revenue', '1 hour');
DROP FUNCTION shop.all_revenue;

SELECT model, change, action, refresh_mode FROM managed.adopt('shop.revenue', '1 hour');
SELECT description, physical_properties FROM managed.models;
INSERT INTO shop.orders VALUES (4, 2, 5);
SELECT action FROM managed.refresh('shop.revenue');
TABLE shop.best;

DROP VIEW shop.best;
SELECT query FROM managed.models WHERE name = 'shop.revenue' \gset
SELECT managed.drop_model('shop.revenue');
SELECT model, action FROM managed.apply(select_models => '{shop.revenue}');
CREATE MATERIALIZED VIEW shop.revenue AS :query;
SELECT * FROM shop.revenue ORDER BY customer_id;

DROP EXTENSION managed_models CASCADE;
DROP SCHEMA shop CASCADE;
