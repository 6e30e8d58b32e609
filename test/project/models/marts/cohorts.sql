MODEL (name marts.cohorts, kind MANAGED, physical_properties (target_lag = '1 hour'));

SELECT
  date_trunc('month', c.first_order)::date AS cohort,
  date_trunc('month', o.order_date)::date AS month,
  count(DISTINCT o.customer_id) AS active
FROM marts.customers AS c
JOIN marts.orders AS o USING (customer_id)
GROUP BY 1, 2;
