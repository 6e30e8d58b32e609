MODEL (name intermediate.order_payments, kind MANAGED, physical_properties (target_lag = DOWNSTREAM));

SELECT
  order_id,
  coalesce(sum(amount) FILTER (WHERE NOT refunded), 0) AS paid,
  bool_or(method = 'voucher') AS used_voucher
FROM staging.payments
GROUP BY order_id;
