"""What a scheduled model waits out, and what it must not wait for."""
import threading
import time

from harness import wait_until
from harness.disk import CrampedCluster
from harness.worker import FAST, assert_followed, status, wait_for_state, wait_until_current


def strikes(db):
    return db.value("SELECT max(failures) FROM managed_internal.progress")


def test_a_full_disk_is_waited_out(installation):
    query = "SELECT v, g FROM t, generate_series(1, 2000) g"
    with CrampedCluster(installation, preload=True) as cluster:
        db = cluster.create_database()
        db.execute("CREATE TABLE t (v int); INSERT INTO t VALUES (1)")
        model = db.deploy("wide", query, target_lag=FAST)
        db.execute("SELECT managed.suspend('wide'); INSERT INTO t VALUES (2)")
        with cluster.full_disk():
            db.execute("SELECT managed.resume('wide')")
            assert "No space left" in wait_until(lambda: status(db, model, "last_error"))
            assert strikes(db) == 0
        wait_until_current(db, model)
        db.assert_equal(model, query)
        assert db.column("SELECT action FROM managed.refresh_history")[-1] == "INCREMENTAL"


def test_a_foreign_server_that_is_down_is_waited_out(live_db, new_cluster):
    db, remote = live_db, new_cluster()
    remote.connect().execute("CREATE TABLE t AS SELECT 1 AS v")
    db.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{remote.host}', dbname 'postgres');
        CREATE USER MAPPING FOR postgres SERVER far OPTIONS (user 'postgres');
        CREATE FOREIGN TABLE t (v int) SERVER far""")
    model = db.deploy("copy", "TABLE t", target_lag=FAST, refresh_mode="AUTO")
    remote.stop()
    wait_until(lambda: "could not connect" in (status(db, model, "last_error") or ""))
    assert strikes(db) == 0
    remote.start().connect().execute("INSERT INTO t VALUES (2)")
    wait_for_state(db, model, "active")
    wait_until_current(db, model)
    db.assert_equal(model, "VALUES (1), (2)")


def test_a_new_partition_is_picked_up_while_its_writers_overlap(live_db):
    db, stop = live_db, threading.Event()
    query = "SELECT day, sum(n) FROM events GROUP BY day"
    db.execute("CREATE TABLE events (day int, n int) PARTITION BY LIST (day);"
               "CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1)")
    model = db.deploy("daily", query, target_lag=FAST)
    db.execute("SELECT managed.suspend('daily'); CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2)")

    def load(loader):
        while not stop.is_set():
            loader.execute("BEGIN; INSERT INTO events VALUES (2, 1); SELECT pg_sleep(0.4); COMMIT")

    loaders = [threading.Thread(target=load, args=(db.connect(),)) for _ in range(8)]
    for loader in loaders:
        loader.start()
        time.sleep(0.05)
    try:
        db.execute("SELECT managed.resume('daily')")
        db.wait_until("SELECT count(*) FROM daily")
    finally:
        stop.set()
        for loader in loaders:
            loader.join()
    wait_until_current(db, model)
    assert_followed(db, model, query)
