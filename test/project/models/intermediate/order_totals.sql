MODEL (name intermediate.order_totals, kind MANAGED, physical_properties (target_lag = DOWNSTREAM));

SELECT order_id, count(*) AS lines, sum(quantity) AS items, sum(amount) AS total
FROM intermediate.priced_lines
GROUP BY order_id;
