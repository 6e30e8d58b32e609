MODEL (name marts.unpaid_orders, kind MANAGED, tags finance, physical_properties (target_lag = '5 minutes'));

SELECT o.order_id, o.customer_id, o.order_date
FROM staging.orders AS o
WHERE o.status = 'shipped'
  AND NOT EXISTS (SELECT FROM staging.payments AS p WHERE p.order_id = o.order_id);
