\echo Use "CREATE EXTENSION managed_models" to load this file. \quit

\ir tables/schemas.sql
\ir code/library.sql
\ir tables/models.sql
\ir tables/versions.sql
\ir tables/capture.sql
\ir tables/environments.sql
\ir tables/refresh.sql
\ir tables/outbox.sql
\ir tables/audits.sql
\ir tables/stats.sql
\ir tables/feeds.sql
\ir tables/roles.sql
\ir code.sql
\ir tables/hooks.sql
\ir tables/migration.sql
