MODEL (name marts.top_products, kind MANAGED, physical_properties (target_lag = '1 hour'));

SELECT category, product_id, revenue, place
FROM (
  SELECT category, product_id, sum(amount) AS revenue,
         rank() OVER (PARTITION BY category ORDER BY sum(amount) DESC) AS place
  FROM intermediate.priced_lines
  GROUP BY category, product_id
) AS ranked
WHERE place <= 3;
