MODEL (name staging.products, kind VIEW, grain product_id);

SELECT id AS product_id, name, category, (price_cents * 0.01)::numeric(10,2) AS price
FROM raw.products;
