MODEL (name intermediate.order_sequence, kind MANAGED, physical_properties (target_lag = DOWNSTREAM));

SELECT
  order_id,
  row_number() OVER by_customer AS nth,
  order_date - lag(order_date) OVER by_customer AS days_since_last
FROM staging.orders
WINDOW by_customer AS (PARTITION BY customer_id ORDER BY placed_at, order_id);
