-- docs/servers.md, as far as one server can show it
SET client_min_messages = error;
CREATE EXTENSION managed_models;
CREATE TABLE orders (region text, amount int);
INSERT INTO orders VALUES ('north', 10);
SELECT model, action FROM managed.deploy('shard.totals', 'SELECT region, sum(amount) FROM orders GROUP BY 1', '1 hour');

-- No subscription fills its source.
SELECT model, source_lag FROM managed.status;

-- A publication must leave out the extension's tables.
CREATE PUBLICATION regress_everything FOR ALL TABLES;
SELECT ok, hint FROM managed.health() WHERE name = 'replication';
DROP PUBLICATION regress_everything;
SELECT ok FROM managed.health() WHERE name = 'replication';

-- An access method other than heap may change rows unseen.
CREATE ACCESS METHOD regress_other TYPE TABLE HANDLER heap_tableam_handler;
ALTER TABLE orders SET ACCESS METHOD regress_other;
INSERT INTO orders VALUES ('north', 5);
SELECT action FROM managed.refresh('shard.totals');
TABLE shard.totals;
SELECT refresh_mode_reason FROM managed.status;

DROP EXTENSION managed_models CASCADE;
DROP TABLE orders;
DROP ACCESS METHOD regress_other;
