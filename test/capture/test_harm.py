"""The application that writes to a source is never harmed."""
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.worker import assert_followed, wait_until_current

TOTALS = "SELECT k, count(*) AS n, sum(v) FROM t GROUP BY k"
TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass"


def create_source(db):
    db.execute("CREATE TABLE t (id serial PRIMARY KEY, k int, v int)")
    db.execute("INSERT INTO t (k, v) SELECT i % 5, i FROM generate_series(1, 100) i")


def insert(db):
    db.execute("INSERT INTO t (k, v) VALUES (1, 1)")


def wait_for_totals(db):
    wait_until_current(db, "public.totals")
    assert_followed(db, "public.totals", TOTALS)


def wait_until_blocked(db, other):
    db.wait_until("SELECT pg_blocking_pids(%s) <> '{}'", other.connection.info.backend_pid)


@contextmanager
def writers(db, count=2):
    """Keeps inserting for as long as the block runs, and raises any error that this met."""
    def write(connection):
        while not stop.is_set():
            connection.execute("INSERT INTO t (k, v) SELECT 1, 1 FROM pg_sleep(0.002)")

    stop = threading.Event()
    with ThreadPoolExecutor(count) as pool:
        futures = [pool.submit(write, db.connect()) for _ in range(count)]
        try:
            db.wait_until("SELECT count(*) > 110 FROM t")
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


def test_writers_go_on_during_a_first_build_and_lose_nothing(db):
    query = "SELECT k, gate(v) FROM t"
    create_source(db)
    db.execute("""CREATE FUNCTION gate(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS 'BEGIN IF v = 50 THEN PERFORM pg_advisory_xact_lock(1); END IF; RETURN v; END'""")
    db.define("copy", query)
    db.execute("SELECT pg_advisory_lock(1)")
    builder = db.connect()
    with ThreadPoolExecutor() as pool, writers(db):
        build = pool.submit(builder.apply)
        try:
            db.wait_until("SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
            db.execute("SET LOCAL lock_timeout = '1s'; UPDATE t SET k = 9 WHERE id < 10; DELETE FROM t WHERE id = 20")
        finally:
            db.execute("SELECT pg_advisory_unlock(1)")
        build.result()
    db.assert_refresh("copy", query)


def test_capture_is_installed_inline_when_no_worker_is_free(new_cluster):
    with new_cluster(settings={"max_worker_processes": 0}).create_database() as db:
        create_source(db)
        db.deploy("totals", TOTALS)
        assert any("max_worker_processes" in notice for notice in db.notices)
        insert(db)
        db.assert_refresh("totals", TOTALS)


def test_capture_is_installed_past_ddl_that_waits_for_the_deployment(db):
    create_source(db)
    db.define("totals", TOTALS)
    loader = db.connect()
    db.execute("BEGIN; TABLE t")
    with ThreadPoolExecutor() as pool:
        truncate = pool.submit(loader.execute, "TRUNCATE t")
        wait_until_blocked(db, loader)
        try:
            db.apply()
        finally:
            db.execute("COMMIT")
        truncate.result()
    db.assert_refresh("totals", TOTALS, "REINITIALIZE")


def test_waiting_for_an_open_writer_obeys_lock_timeout(db):
    create_source(db)
    db.define("totals", TOTALS)
    db.connect().execute("BEGIN; DELETE FROM t")
    db.execute("SET lock_timeout = '20ms'")
    assert db.error("SELECT managed.apply()").sqlstate == "55P03"
    assert db.value(TRIGGERS) == 0


def test_writers_need_no_grant_and_share_no_lock(db):
    create_source(db)
    db.deploy("totals", TOTALS)
    role = db.create_role(member=False)
    db.execute(f"GRANT ALL ON t, t_id_seq TO {role}")
    first, second = db.connect(role), db.connect(role)
    for writer in (first, second):
        writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL lock_timeout = '1s'")
        writer.execute("INSERT INTO t (k, v) SELECT 1, i FROM generate_series(1, 2000) i")
    first.execute("SET TRANSACTION READ ONLY; COMMIT")
    second.execute("COMMIT")
    assert first.error("TABLE managed_internal.batches").sqlstate == "42501"
    db.assert_refresh("totals", TOTALS)


def test_a_refresh_in_progress_holds_up_no_writer(db):
    create_source(db)
    db.deploy("totals", TOTALS)
    insert(db)
    db.execute("BEGIN; SELECT managed.refresh('totals')")
    db.connect().execute("SET lock_timeout = '1s'; UPDATE t SET v = v + 1")
    db.execute("COMMIT")
    db.assert_refresh("totals", TOTALS)


def test_a_prepared_write_survives_a_crash(new_cluster):
    cluster = new_cluster()
    with cluster.create_database("crashed") as db:
        create_source(db)
        db.deploy("totals", TOTALS)
        db.execute("BEGIN; UPDATE t SET v = 0 WHERE id < 9; PREPARE TRANSACTION 'late'")
        insert(db)
        db.assert_refresh("totals", TOTALS)
    cluster.restart("immediate")
    with cluster.connect("crashed") as db:
        db.execute("COMMIT PREPARED 'late'")
        db.assert_refresh("totals", TOTALS)


@pytest.mark.parametrize("bystander", [
    "BEGIN; INSERT INTO t (k, v) VALUES (4, 4)",
    "BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE totals; TABLE t",
])
def test_an_open_transaction_stalls_no_refresh(live_db, bystander):
    create_source(live_db)
    live_db.deploy("totals", TOTALS, target_lag="100 ms")
    other = live_db.connect()
    other.execute(bystander)
    for _ in range(2):
        insert(live_db)
        wait_for_totals(live_db)
    other.execute("COMMIT")
    wait_for_totals(live_db)


def test_a_dump_stalls_no_refresh(db):
    create_source(db)
    db.deploy("totals", TOTALS)
    db.execute("CREATE TABLE zzz ()")
    gate = db.connect()
    gate.execute("BEGIN; LOCK zzz")
    with ThreadPoolExecutor() as pool:
        dump = pool.submit(db.cluster.run, "pg_dump", database=db.name)
        try:
            db.wait_until("SELECT count(*) > 0 FROM pg_locks WHERE relation = 'zzz'::regclass AND NOT granted")
            db.execute("SET lock_timeout = '1s'")
            insert(db)
            db.assert_refresh("totals", TOTALS)
            db.execute("ALTER TABLE t DISABLE TRIGGER ALL; UPDATE t SET v = 0")
            db.assert_refresh("totals", TOTALS, "REINITIALIZE")
        finally:
            gate.execute("COMMIT")
        dump.result()


def test_dropping_the_extension_under_load_fails_no_writer(live_db):
    create_source(live_db)
    live_db.deploy("totals", TOTALS, target_lag="100 ms")
    with writers(live_db):
        live_db.execute("DROP EXTENSION managed_models CASCADE")
    assert live_db.value(TRIGGERS) == 0
    insert(live_db)


def test_dropping_the_extension_waits_for_a_writer_without_a_deadlock(db):
    create_source(db)
    db.deploy("totals", TOTALS)
    writer, dropper = db.connect(), db.connect()
    writer.execute("BEGIN; SET LOCAL lock_timeout = '1s'; UPDATE t SET v = 0 WHERE id = 1")
    with ThreadPoolExecutor() as pool:
        drop = pool.submit(dropper.execute, "DROP EXTENSION managed_models CASCADE")
        wait_until_blocked(db, dropper)
        writer.execute("COMMIT")
        drop.result()
    assert db.value(TRIGGERS) == 0


@pytest.mark.parametrize("drop", ["DROP EXTENSION managed_models CASCADE", "DROP SCHEMA managed CASCADE"])
def test_dropping_the_extension_after_writing_and_refreshing(db, drop):
    create_source(db)
    db.deploy("totals", TOTALS)
    db.execute("BEGIN; DELETE FROM t WHERE id = 1; SELECT managed.refresh('totals')")
    db.execute(f"DELETE FROM t WHERE id = 2; {drop}; DELETE FROM t WHERE id = 3; COMMIT")
    assert (db.value(TRIGGERS), db.value("SELECT count(*) FROM t")) == (0, 97)


def test_dropping_the_database_and_shutting_down_while_refreshing(new_cluster):
    cluster = new_cluster(preload=True)
    for name in ("dropped", "kept"):
        with cluster.create_database(name) as db:
            create_source(db)
            db.deploy("totals", TOTALS, target_lag="100 ms")
            insert(db)
            wait_for_totals(db)
    with cluster.connect() as admin:
        admin.execute("DROP DATABASE dropped")
    cluster.stop("smart")
    assert cluster.postmaster.returncode == 0


def test_a_publication_of_all_tables_keeps_working(new_cluster):
    cluster = new_cluster(settings={"wal_level": "logical"})
    with cluster.create_database() as db:
        create_source(db)
        db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        db.execute("SELECT pg_create_logical_replication_slot('slot', 'pgoutput')")
        db.deploy("totals", TOTALS)
        db.execute("UPDATE t SET k = 7 WHERE k = 0; DELETE FROM t WHERE k = 1")
        db.assert_refresh("totals", TOTALS)
        db.execute("TRUNCATE t")
        db.assert_refresh("totals", TOTALS, "REINITIALIZE")
        db.execute("SELECT managed.drop_model('totals')")
        db.apply()
        db.execute("SELECT managed.janitor(ignore_ttl => true)")
        stream = b"".join(db.column("""SELECT data FROM pg_logical_slot_get_binary_changes(
            'slot', NULL, NULL, 'proto_version', '1', 'publication_names', 'everything')"""))
        assert b"public\0t\0" in stream and b"batches" not in stream


def test_reindexing_the_log_concurrently_loses_nothing(db):
    create_source(db)
    db.deploy("totals", TOTALS)
    with writers(db):
        db.execute("REINDEX TABLE CONCURRENTLY managed_internal.batches")
        db.execute("VACUUM FULL managed_internal.batches")
    db.assert_refresh("totals", TOTALS)
