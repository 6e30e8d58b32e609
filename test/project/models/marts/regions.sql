MODEL (name marts.regions, kind VIEW, description 'Customers and their value by region, with a total.');

SELECT coalesce(region, 'All') AS region, count(*) AS customers, sum(lifetime_value) AS lifetime_value
FROM marts.customers
GROUP BY ROLLUP (region);
