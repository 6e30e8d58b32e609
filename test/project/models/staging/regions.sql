MODEL (name staging.regions, kind FULL, cron '@daily');

SELECT country, region
FROM (VALUES ('DE', 'Europe'), ('FR', 'Europe'), ('US', 'Americas')) AS known (country, region);
