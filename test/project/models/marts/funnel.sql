MODEL (name marts.funnel, kind MANAGED, tags web, physical_properties (target_lag = '15 minutes'));

SELECT
  date_trunc('week', started_at) AS week,
  count(*) AS sessions,
  count(*) FILTER (WHERE reached_cart) AS carts,
  round(100.0 * count(*) FILTER (WHERE reached_checkout) / count(*), 1) AS conversion,
  round(avg(seconds)) AS seconds
FROM intermediate.sessions
GROUP BY 1;
