MODEL (name staging.order_lines, grain (order_id, line));

SELECT order_id, line, product_id, quantity, coalesce(discount, 0) AS discount
FROM raw.order_lines;
