-- All that an update replaces, in the order in which the parts need one another.
\ir code/models.sql
\ir code/versions.sql
\ir code/capture.sql
\ir code/environments.sql
\ir code/rights.sql
\ir code/migration.sql
\ir code/lifecycle.sql
\ir code/refresh.sql
\ir code/stages.sql
\ir code/targets.sql
\ir code/snowflake_ddl.sql
\ir code/replication.sql
\ir code/status.sql
\ir code/audits.sql
\ir code/table_diff.sql
\ir code/feeds.sql
\ir code/wait.sql
\ir code/stats.sql
\ir code/problems.sql
\ir code/health.sql
-- Last, since they cover all that the others have made.
\ir code/monitor.sql
\ir code/privileges.sql
