MODEL (
  name staging.orders,
  kind MANAGED,
  grain order_id,
  audits (accepted_values(column := status, is_in := ('placed', 'shipped', 'returned', 'cancelled'))),
  physical_properties (target_lag = DOWNSTREAM, indexes = ('order_id', 'customer_id'))
);

SELECT id AS order_id, customer_id, lower(status) AS status, placed_at, placed_at::date AS order_date
FROM raw.orders;
