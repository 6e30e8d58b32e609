MODEL (
  name marts.daily_revenue,
  kind MANAGED,
  tags finance,
  grain order_date,
  audits (no_free_days),
  physical_properties (target_lag = '5 minutes', data_retention_time_in_days = 7)
);

SELECT order_date, count(*) AS orders, count(DISTINCT customer_id) AS customers, sum(total) AS revenue
FROM marts.orders
WHERE status <> 'cancelled'
GROUP BY order_date;

AUDIT (name no_free_days);
SELECT * FROM @this_model WHERE orders > 0 AND revenue <= 0;
