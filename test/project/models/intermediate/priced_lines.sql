MODEL (
  name intermediate.priced_lines,
  kind MANAGED,
  grain (order_id, line),
  physical_properties (target_lag = DOWNSTREAM, indexes = ('order_id'))
);

SELECT l.order_id, l.line, l.product_id, p.category, l.quantity,
       round(l.quantity * p.price * (1 - l.discount), 2) AS amount
FROM staging.order_lines AS l
JOIN staging.products AS p USING (product_id);
