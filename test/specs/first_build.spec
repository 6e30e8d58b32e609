# A write that races the first build is in the build or in the log, and not in both.

setup { CREATE EXTENSION managed_models; }
setup
{
    SET client_min_messages = error;
    CREATE TABLE entries (amount int);
    SELECT FROM managed.create_model('total', 'SELECT count(*) AS n, sum(amount) FROM entries', '1 day', 'INCREMENTAL');
}
teardown
{
    DROP EXTENSION managed_models CASCADE;
    DROP TABLE entries;
}

session writer
step write_begin    { BEGIN; }
step write_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM entries; }
step insert_1       { INSERT INTO entries VALUES (1); }
step insert_2       { INSERT INTO entries VALUES (2); }
step write_commit   { COMMIT; }

session builder
setup               { SET client_min_messages = error; }
step build_begin    { BEGIN; }
step build_insert_4 { INSERT INTO entries VALUES (4); }
step apply          { SELECT model, action FROM managed.apply(); }
step build_commit   { COMMIT; }
step refresh        { SELECT action FROM managed.refresh('total'); TABLE total; }

session bystander
step insert_8       { INSERT INTO entries VALUES (8); }

# The build waits for a writer that began before there was any capture, and nobody waits for the build.
permutation write_begin insert_1 apply insert_8 insert_2 write_commit insert_2 refresh
permutation build_begin apply insert_1 write_begin insert_2 build_commit refresh write_commit refresh

# A writer's old snapshot does not hide the capture from it.
permutation write_snapshot apply insert_1 write_commit refresh

# A builder that has written to the table installs the capture itself, so writers wait.
permutation build_begin build_insert_4 apply insert_1 build_commit refresh
