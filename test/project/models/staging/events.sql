MODEL (
  name staging.events,
  kind MANAGED,
  tags web,
  physical_properties (target_lag = DOWNSTREAM)
);

SELECT
  id AS event_id,
  received_at,
  payload ->> 'type' AS type,
  payload ->> 'session' AS session_id,
  (payload #>> '{user,id}')::int AS customer_id
FROM raw.events;
