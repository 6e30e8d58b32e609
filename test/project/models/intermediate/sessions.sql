MODEL (name intermediate.sessions, kind MANAGED, tags web, physical_properties (target_lag = DOWNSTREAM));

SELECT
  session_id,
  min(customer_id) AS customer_id,
  min(received_at) AS started_at,
  extract(epoch FROM max(received_at) - min(received_at)) AS seconds,
  bool_or(type = 'cart') AS reached_cart,
  bool_or(type = 'checkout') AS reached_checkout
FROM staging.events
GROUP BY session_id;
