-- docs/operations.md: states, failures, rights and removal.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE orders (id int, amount int);
INSERT INTO orders VALUES (1, 10);
\set query 'SELECT id, 100 / amount AS share FROM orders'
SELECT managed.create_model('shares', :'query', '1 day', 'INCREMENTAL');
SELECT managed.create_model('share_count', 'SELECT count(*) FROM shares', '1 day');
SELECT model, action FROM managed.apply();
SELECT name, ok FROM managed.health() WHERE name IN ('version', 'failures') ORDER BY name COLLATE "C";

-- Suspension reaches the models downstream.
SELECT managed.suspend('shares');
SELECT model, state FROM managed.overview ORDER BY model COLLATE "C";
SELECT managed.resume('shares');
SELECT model, state FROM managed.overview ORDER BY model COLLATE "C";

-- A manual refresh raises the query's error, and the model keeps its rows.
INSERT INTO orders VALUES (2, 0);
\set VERBOSITY sqlstate
SELECT action FROM managed.refresh('shares');
TABLE shares;
UPDATE orders SET amount = 4 WHERE id = 2;
SELECT action FROM managed.refresh('shares');
(TABLE shares EXCEPT ALL :query) UNION ALL (:query EXCEPT ALL TABLE shares);
SELECT action, state, rows_inserted FROM managed.refresh_history
WHERE model = 'public.shares' ORDER BY started_at DESC LIMIT 1;

-- Another member sees a model, but can neither read, refresh nor edit it.
CREATE ROLE regress_analyst IN ROLE managed_models_user;
SET ROLE regress_analyst;
SELECT state FROM managed.status WHERE model = 'public.shares';
TABLE shares;
SELECT action FROM managed.refresh('shares');
UPDATE managed.models SET query = 'SELECT 1';
RESET ROLE;

-- Removing the extension takes the models and the triggers, and leaves the source.
DROP EXTENSION managed_models CASCADE;
SELECT to_regclass('shares'), (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'orders'::regclass) AS triggers;
DROP TABLE orders;
DROP ROLE regress_analyst;
