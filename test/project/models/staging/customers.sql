-- Customers who have not asked to be forgotten.
MODEL (
  name staging.customers,
  kind MANAGED,
  grain customer_id,
  audits (not_null(columns := (customer_id, email)), unique_values(columns := (customer_id))),
  physical_properties (target_lag = DOWNSTREAM, indexes = ('customer_id'))
);

SELECT
  id AS customer_id,
  trim(name) AS name,
  lower(email) AS email, -- in lower case, for matching
  country::text AS country,
  signed_up_at
FROM raw.customers
WHERE NOT deleted;
