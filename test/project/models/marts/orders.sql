-- One row for each order, with its money.
MODEL (
  name marts.orders,
  kind MANAGED,
  owner finance,
  tags (finance, core),
  grain order_id,
  clustered_by (order_date),
  grants ('select' = ['shop_reader']),
  audits (unique_values(columns := (order_id)), accepted_range(column := total, min_v := 0)),
  physical_properties (target_lag = '5 minutes', indexes = ('order_id', 'customer_id'))
);

SELECT
  o.order_id,
  o.customer_id,
  o.status,
  o.order_date,
  s.nth,
  t.items,
  t.total, -- after discounts
  coalesce(p.paid, 0) AS paid
FROM staging.orders AS o
JOIN intermediate.order_totals AS t USING (order_id)
JOIN intermediate.order_sequence AS s USING (order_id)
LEFT JOIN intermediate.order_payments AS p USING (order_id);
