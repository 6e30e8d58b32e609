"""With the worker running, a model comes right by itself after whatever a loader does to its source."""
import pytest

from harness import wait_until
from harness.worker import wait_until_current

QUERY = "SELECT k, count(*) AS n, sum(scaled(v)) AS total FROM visible GROUP BY k"
DIRECT = "SELECT k, count(*) AS n, sum(v) AS total FROM t GROUP BY k"
TABLE = "(k int, v int, spare text)"
RELOAD = "INSERT INTO t (k, v) VALUES (1, 1000), (8, 8)"

HABITS = {
    "drop and recreate": f"DROP TABLE t; CREATE TABLE t {TABLE}; {RELOAD}",
    "recreate with other columns": f"DROP TABLE t; CREATE TABLE t (extra date, v int, k int); {RELOAD}",
    "swap by rename": f"CREATE TABLE new {TABLE}; ALTER TABLE t RENAME TO old; ALTER TABLE new RENAME TO t; {RELOAD}",
    "swap by schema": f"CREATE SCHEMA attic; ALTER TABLE t SET SCHEMA attic; CREATE TABLE t {TABLE}; {RELOAD}",
    "truncate and copy": "TRUNCATE t; COPY t (k, v) FROM PROGRAM 'echo 3,300' (FORMAT csv)",
    "add a column": f"{RELOAD}; ALTER TABLE t ADD extra float DEFAULT random(); {RELOAD}",
    "drop an unused column": f"{RELOAD}; ALTER TABLE t DROP spare; {RELOAD}",
    "drop and add a used column": f"{RELOAD}; ALTER TABLE t DROP v; {RELOAD.replace(', v', ', spare')}; "
                                  "ALTER TABLE t ADD v int DEFAULT 2",
    "swap two columns' names": f"{RELOAD}; ALTER TABLE t RENAME k TO x; ALTER TABLE t RENAME v TO k; "
                               "ALTER TABLE t RENAME x TO v",
    "retype a column": f"{RELOAD}; ALTER TABLE t ALTER v TYPE smallint; {RELOAD}",
    "retype a column of the result": f"{RELOAD}; ALTER TABLE t ALTER k TYPE bigint, ALTER v TYPE numeric; {RELOAD}",
    "alter using": "ALTER TABLE t ALTER v TYPE int USING v * 2",
    "replica role": f"SET session_replication_role = replica; {RELOAD}; RESET session_replication_role",
    "disable and enable triggers": f"ALTER TABLE t DISABLE TRIGGER ALL; {RELOAD}; ALTER TABLE t ENABLE TRIGGER ALL",
    "disable and restore the trigger": f"ALTER TABLE t DISABLE TRIGGER USER; {RELOAD}; "
                                       "ALTER TABLE t ENABLE ALWAYS TRIGGER managed_models_capture, "
                                       "ENABLE ALWAYS TRIGGER managed_models_truncate",
    "drop the trigger": f"DROP TRIGGER managed_models_capture ON t; {RELOAD}",
    "rename the trigger": f"ALTER TRIGGER managed_models_capture ON t RENAME TO other; {RELOAD}",
    "add a child table": "CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (5, 5)",
}

PARTITION_HABITS = {
    "write to a partition": "INSERT INTO low VALUES (2, 2); UPDATE t SET k = 15 WHERE k = 1",
    "truncate a partition": "TRUNCATE low",
    "attach": "CREATE TABLE new (v int, spare text, k int); INSERT INTO new VALUES (1, '', 25); "
              "ALTER TABLE t ATTACH PARTITION new FOR VALUES FROM (20) TO (30)",
    "detach": "ALTER TABLE t DETACH PARTITION high",
    "detach concurrently": "ALTER TABLE t DETACH PARTITION high CONCURRENTLY",
    "detach, write and attach": "ALTER TABLE t DETACH PARTITION high; DELETE FROM high WHERE k = 11; "
                                "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
    "drop a partition": "DROP TABLE high",
}


def deploy(db, query=DIRECT):
    db.execute("INSERT INTO t (k, v) SELECT i % 12, i FROM generate_series(1, 40) i")
    db.deploy("totals", query, target_lag="100 ms")


def assert_comes_right(db, query=DIRECT, writer=None):
    """The model catches up, and then follows the next change incrementally."""
    wait_until_current(db, "public.totals")
    db.assert_equal("totals", query)
    before = db.bag(query)
    (writer or db).execute("INSERT INTO t (k, v) VALUES (1, 1)")
    wait_until(lambda: db.bag(query) != before and not db.difference("totals", query), "the next change")
    assert db.value("SELECT action FROM managed.refresh_history ORDER BY started_at DESC") == "INCREMENTAL"


@pytest.mark.parametrize("habit", HABITS)
def test_habit(live_db, habit):
    live_db.execute(f"CREATE TABLE t {TABLE}")
    deploy(live_db)
    live_db.execute(HABITS[habit])
    assert_comes_right(live_db)


@pytest.mark.parametrize("habit", PARTITION_HABITS)
def test_habit_with_partitions(live_db, habit):
    live_db.execute(f"""CREATE TABLE t {TABLE} PARTITION BY RANGE (k);
                        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
                        CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)""")
    deploy(live_db)
    live_db.execute(PARTITION_HABITS[habit])
    assert_comes_right(live_db)


@pytest.mark.parametrize("replacement", [
    "CREATE OR REPLACE VIEW visible AS SELECT k, v FROM t WHERE k < 5",
    "DROP VIEW visible; CREATE VIEW visible AS SELECT k, v + 1 AS v FROM t",
    "CREATE OR REPLACE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * 3'",
    "DROP FUNCTION scaled; CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE RETURN $1 * 4",
])
def test_a_replaced_view_or_function(live_db, replacement):
    live_db.execute(f"""CREATE TABLE t {TABLE}; CREATE VIEW visible AS SELECT k, v FROM t;
                        CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * 2'""")
    deploy(live_db, QUERY)
    live_db.execute(replacement)
    assert_comes_right(live_db, QUERY)


@pytest.mark.parametrize("away, back, cause", [
    ("DROP TABLE t", f"CREATE TABLE t {TABLE}", '"t"'),
    ("ALTER TABLE t RENAME v TO w", "ALTER TABLE t RENAME w TO v", '"v"'),
])
def test_a_model_keeps_its_rows_while_its_source_is_away(live_db, away, back, cause):
    live_db.execute(f"CREATE TABLE t {TABLE}")
    deploy(live_db)
    rows = live_db.bag("TABLE totals")
    live_db.execute(away)
    assert cause in live_db.wait_until("SELECT last_error FROM managed.status WHERE state = 'failing'")
    assert live_db.bag("TABLE totals") == rows
    live_db.execute(f"{back}; {RELOAD}")
    assert_comes_right(live_db)


def test_an_ordinary_owner_may_disable_all_triggers(db):
    role = db.create_role(member=False)
    db.execute(f"CREATE TABLE t {TABLE}; ALTER TABLE t OWNER TO {role}")
    deploy(db)
    db.connect(role).execute(HABITS["disable and enable triggers"])
    db.assert_refresh("totals", DIRECT, "REINITIALIZE")


def test_a_source_fed_by_logical_replication(new_cluster):
    cluster = new_cluster(preload=True, settings={"wal_level": "logical", "max_worker_processes": 16,
                                                  "wal_retrieve_retry_interval": "50ms"})
    with cluster.create_database("origin", extension=False) as origin, cluster.create_database() as db:
        origin.execute(f"CREATE TABLE t {TABLE}; ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t")
        origin.execute(RELOAD)
        origin.execute("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
        db.execute(f"CREATE TABLE t {TABLE}")
        db.deploy("totals", DIRECT, target_lag="100 ms")
        db.execute(f"""CREATE SUBSCRIPTION feed CONNECTION 'host={cluster.host} port={cluster.port} dbname=origin
                       user=postgres' PUBLICATION p WITH (create_slot = false)""")
        for change in ("SELECT", "UPDATE t SET v = 5 WHERE k = 8; DELETE FROM t WHERE k = 1", f"TRUNCATE t; {RELOAD}"):
            origin.execute(change)
            wait_until(lambda: db.bag("TABLE totals") == origin.bag(DIRECT), "the change to arrive")
        assert_comes_right(db, writer=origin)
        assert db.value("SELECT count(*) FROM managed.refresh_history WHERE action = 'REINITIALIZE'") <= 1
