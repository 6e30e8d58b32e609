MODEL (
  name staging.payments,
  kind MANAGED,
  grain payment_id,
  physical_properties (target_lag = DOWNSTREAM)
);

SELECT id AS payment_id, order_id, method, (amount_cents * 0.01)::numeric(12,2) AS amount, refunded
FROM raw.payments;
