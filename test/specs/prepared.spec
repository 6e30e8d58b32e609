# A prepared transaction's changes are applied once it commits, and never if it is rolled back.
# The other expected output is for a server without prepared transactions.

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

session writer
step prepare        { BEGIN; INSERT INTO entries VALUES (1); PREPARE TRANSACTION 'regress_entry'; }
step commit         { COMMIT PREPARED 'regress_entry'; }
step abort          { ROLLBACK PREPARED 'regress_entry'; }

session other
step insert_2       { INSERT INTO entries VALUES (2); }
step refresh        { SELECT action FROM managed.refresh('total'); TABLE total; }

permutation prepare insert_2 refresh commit refresh refresh
permutation prepare insert_2 refresh abort refresh
