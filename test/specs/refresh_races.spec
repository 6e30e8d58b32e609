# Refreshes of one model take turns, and neither they nor TRUNCATE lose a row.

setup { CREATE EXTENSION managed_models; }
setup
{
    SET client_min_messages = error;
    CREATE TABLE entries (amount int);
    SELECT FROM managed.create_model('total', 'SELECT count(*) AS n, sum(amount) FROM entries', '1 day', 'INCREMENTAL');
    SELECT FROM managed.apply();
}
teardown
{
    DROP EXTENSION managed_models CASCADE;
    DROP TABLE entries;
}

session first
step first_begin    { BEGIN; }
step first_refresh  { SELECT action FROM managed.refresh('total'); TABLE total; }
step first_commit   { COMMIT; }
step first_abort    { ROLLBACK; }

session second
step second_refresh { SELECT action FROM managed.refresh('total'); TABLE total; }

session loader
step load_begin     { BEGIN; }
step insert_1       { INSERT INTO entries VALUES (1); }
step insert_2       { INSERT INTO entries VALUES (2); }
step truncate       { TRUNCATE entries; }
step read           { TABLE total; }
step load_commit    { COMMIT; }
step load_abort     { ROLLBACK; }

# Two refreshes at once
permutation insert_1 first_begin first_refresh second_refresh read first_commit
permutation insert_1 first_begin first_refresh second_refresh insert_2 first_commit
permutation insert_1 first_begin first_refresh second_refresh first_abort

# TRUNCATE before a refresh, during one, and undone
permutation insert_1 load_begin truncate insert_2 second_refresh load_commit insert_1 second_refresh
permutation insert_1 first_begin first_refresh truncate first_commit insert_2 second_refresh
permutation insert_1 load_begin truncate insert_2 second_refresh load_abort
