-- docs/applications.md: feeds, audited refreshes and frozen rows.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE payments AS SELECT i AS day, 10 AS amount FROM generate_series(1, 4) i;
SELECT managed.create_model($$
  MODEL (name regress_shop.daily, kind MANAGED, audits (not_null(columns := total)),
         physical_properties (target_lag = '1 day', audit_refreshes = true, frozen where (day < 3)));
  SELECT day, sum(amount) AS total FROM payments GROUP BY day
$$);
SELECT model, change FROM managed.apply();
SELECT managed.create_feed('cache', 'regress_shop.daily');
SELECT * FROM managed.read_feed('cache') ORDER BY weight, data;

-- Frozen rows outlast their sources.
DELETE FROM payments WHERE day < 3;
UPDATE payments SET amount = 11 WHERE day = 4;
SELECT action FROM managed.refresh('regress_shop.daily');
SELECT * FROM regress_shop.daily ORDER BY day;
SELECT feed, position, pending_rows FROM managed.feeds;
SELECT * FROM managed.read_feed('cache') ORDER BY weight, data;

-- An instant that has been reached needs no worker.
SELECT managed.wait_for('regress_shop.daily', '2020-01-01') < clock_timestamp() AS reached;

-- A refresh that fails an audit shows nowhere.
INSERT INTO payments VALUES (5, NULL);
SELECT action FROM managed.refresh('regress_shop.daily');
SELECT * FROM managed.read_feed('cache') ORDER BY weight, data;

UPDATE managed.models SET query = 'SELECT day, count(*) AS n, 0 AS total FROM payments GROUP BY day';
SELECT model, change FROM managed.apply();
SELECT model, change FROM managed.apply(discard_frozen => true);
SELECT * FROM managed.read_feed('cache') ORDER BY weight, data;

SELECT managed.drop_feed('cache');
DROP EXTENSION managed_models CASCADE;
DROP TABLE payments;
