# A change is applied once, by the first refresh that can see it.
# The amounts are powers of two, so the sum says which of them have been applied.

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

session slow
step slow_begin     { BEGIN; }
step slow_insert_1  { INSERT INTO entries VALUES (1); }
step slow_save      { SAVEPOINT s; }
step slow_insert_2  { INSERT INTO entries VALUES (2); }
step slow_undo      { ROLLBACK TO s; }
step slow_release   { RELEASE s; }
step slow_insert_4  { INSERT INTO entries VALUES (4); }
step slow_refresh   { SELECT action FROM managed.refresh('total'); TABLE total; }
step slow_commit    { COMMIT; }
step slow_abort     { ROLLBACK; }

session quick
step quick_insert_8 { INSERT INTO entries VALUES (8); }
step refresh        { SELECT action FROM managed.refresh('total'); TABLE total; }

# A late commit
permutation slow_begin slow_insert_1 quick_insert_8 refresh slow_insert_2 slow_commit refresh refresh

# Savepoints
permutation slow_begin slow_insert_1 slow_save slow_insert_2 slow_undo slow_insert_4 quick_insert_8 refresh
    slow_release slow_commit refresh

# Write, refresh, write
permutation slow_begin slow_insert_1 slow_refresh slow_insert_2 quick_insert_8 slow_refresh slow_insert_4
    slow_commit refresh refresh

# A refresh that is undone, with what it had seen of its own transaction
permutation slow_begin slow_insert_1 slow_save slow_insert_2 slow_refresh slow_undo slow_insert_4 slow_commit refresh
permutation quick_insert_8 slow_begin slow_insert_1 slow_refresh slow_abort refresh
