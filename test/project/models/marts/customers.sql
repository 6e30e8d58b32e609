MODEL (
  name marts.customers,
  kind MANAGED,
  tags core,
  grain customer_id,
  physical_properties (target_lag = '5 minutes')
);

WITH history AS (
  SELECT customer_id, count(*) AS orders, min(order_date) AS first_order, sum(total) AS lifetime_value
  FROM marts.orders
  WHERE status <> 'cancelled'
  GROUP BY customer_id
)
SELECT
  c.customer_id,
  c.name,
  coalesce(r.region, 'Other') AS region,
  coalesce(h.orders, 0) AS orders,
  h.first_order,
  coalesce(h.lifetime_value, 0) AS lifetime_value
FROM staging.customers AS c
LEFT JOIN staging.regions AS r USING (country)
LEFT JOIN history AS h USING (customer_id);
