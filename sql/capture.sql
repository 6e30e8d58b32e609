-- docs/capture.md: what a source gets, and what loaders may do to it.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE readings (sensor int, value int, note text) PARTITION BY LIST (sensor);
CREATE TABLE readings_1 PARTITION OF readings FOR VALUES IN (1);
\set query 'SELECT sensor, sum(value) FROM readings GROUP BY sensor'
\set differences '(TABLE sensors EXCEPT ALL ' :query ') UNION ALL (' :query ' EXCEPT ALL TABLE sensors)'
SELECT managed.create_model('sensors', :'query', '1 day', 'INCREMENTAL');
SELECT model, action FROM managed.apply();
SELECT tgname FROM pg_trigger WHERE tgrelid = 'readings_1'::regclass ORDER BY 1;

-- Only what commits is a change.
BEGIN;
INSERT INTO readings VALUES (1, 20, 'kept');
SAVEPOINT s;
INSERT INTO readings VALUES (1, 500, 'undone');
ROLLBACK TO s;
COMMIT;
SELECT action FROM managed.refresh('sensors');
:differences;

UPDATE readings SET note = 'no model reads this column';
SELECT action FROM managed.refresh('sensors');
:differences;

-- As logical replication writes
SET session_replication_role = replica;
UPDATE readings SET value = 21;
RESET session_replication_role;
SELECT action FROM managed.refresh('sensors');
:differences;

CREATE TABLE readings_2 AS SELECT 2 AS sensor, 7 AS value, text 'attached' AS note;
ALTER TABLE readings ATTACH PARTITION readings_2 FOR VALUES IN (2);
SELECT action FROM managed.refresh('sensors');
:differences;

TRUNCATE readings_1;
SELECT action FROM managed.refresh('sensors');
:differences;

-- A write that the triggers miss is not lost.
ALTER TABLE readings_2 DISABLE TRIGGER USER;
UPDATE readings SET value = 8;
SELECT action FROM managed.refresh('sensors');
:differences;

-- Without its source the model keeps its rows, and it recovers when the source is back.
DROP TABLE readings;
\set VERBOSITY sqlstate
SELECT action FROM managed.refresh('sensors');
TABLE sensors;
CREATE TABLE readings AS SELECT 3 AS sensor, 9 AS value;
SELECT action FROM managed.refresh('sensors');
:differences;

DROP EXTENSION managed_models CASCADE;
DROP TABLE readings;
