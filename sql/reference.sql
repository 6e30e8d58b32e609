-- docs/reference.md: arguments go by their documented names, for any member of managed_models_user.
CREATE EXTENSION managed_models;
SET client_min_messages = error;
\set VERBOSITY terse

CREATE ROLE regress_member IN ROLE managed_models_user;
CREATE SCHEMA regress_shop AUTHORIZATION regress_member;
SET ROLE regress_member;
CREATE TABLE regress_shop.source AS SELECT 1 AS id;

SELECT managed.create_model(name => 'regress_shop.copy', query => 'TABLE regress_shop.source', target_lag => '1 day',
                            refresh_mode => 'INCREMENTAL', initialize => 'ON_CREATE');
SELECT plan_id FROM managed.plan(environment => 'prod', select_models => '{regress_shop.*}') \gset
SELECT model, change, action, refresh_mode FROM managed.apply(environment => 'prod', plan_id => :'plan_id');

INSERT INTO regress_shop.source VALUES (2);
SELECT model, action, rows_inserted, rows_deleted
FROM managed.refresh(model => 'regress_shop.copy', environment => 'prod', force_full => false);
SELECT * FROM regress_shop.copy ORDER BY id;
SELECT managed.verify(model => 'regress_shop.copy');

SELECT model, environment, kind, state, target_lag, refresh_mode FROM managed.status;
SELECT environment, models FROM managed.environments;
SELECT model, kind, preview, environments FROM managed.snapshots;
SELECT environment, operation, deployed_by FROM managed.deployments;
SELECT environment, operation, model FROM managed.deployed_models;

SELECT managed.drop_model(name => 'regress_shop.absent', if_exists => true);
SELECT managed.drop_model(name => 'regress_shop.absent');
RESET ROLE;

DROP EXTENSION managed_models CASCADE;
DROP SCHEMA regress_shop CASCADE;
DROP ROLE regress_member;
