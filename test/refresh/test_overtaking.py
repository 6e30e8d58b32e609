"""DDL that waits for none of a refresh's locks, and lands in the middle of one."""
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.worker import FAST, Gate, wait_until_current

SLOW = "SELECT sum(gated(v)) AS total FROM driver"
SCALED = "CREATE OR REPLACE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * {}'"
FOLD = "CREATE OR REPLACE AGGREGATE fold(int) (sfunc = {}, stype = int)"
SWAP_SCHEMAS = "ALTER SCHEMA live RENAME TO x; ALTER SCHEMA spare RENAME TO live; ALTER SCHEMA x RENAME TO spare"
RELABEL = "ALTER TYPE size RENAME VALUE '{}' TO '{}'"


def create_sources(db):
    db.execute(f"""CREATE TABLE driver AS SELECT 1 AS v; CREATE TYPE size AS ENUM ('small');
                   CREATE SCHEMA live; CREATE TABLE live.t AS SELECT 1 AS v, 'small'::size UNION SELECT 2, 'small';
                   CREATE SCHEMA spare; CREATE TABLE spare.t AS SELECT 7 AS v, 'small'::size;
                   {SCALED.format(2)}; {FOLD.format('int4larger')}""")
    return Gate(db)


@contextmanager
def held_refresh(db, gate, run):
    """Calls run with another connection, which stays at the gate until the block ends."""
    db.execute("INSERT INTO driver VALUES (2)")
    gate.shut()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(run, db.connect())
        try:
            gate.wait_for()
            yield result
        finally:
            gate.open()


def after_slow_stage(column):
    return f"SELECT total, {column} FROM ({SLOW}) slow, live.t GROUP BY total, v, size"


@pytest.mark.parametrize("force_full", [False, True])
@pytest.mark.parametrize("column, change, undo", [
    ("scaled(v)", SCALED.format(3), SCALED.format(2)),
    ("scaled(v)", f"DROP FUNCTION scaled; {SCALED.format(3)}", SCALED.format(2)),
    ("fold(v)", FOLD.format("int4pl, initcond = 5"), FOLD.format("int4larger")),
    ("size::text", RELABEL.format("small", "petite"), RELABEL.format("petite", "small")),
], ids=["body", "drop", "aggregate", "label"])
def test_a_definition_that_changes_during_a_refresh_and_is_put_back(db, column, change, undo, force_full):
    gate = create_sources(db)
    query = after_slow_stage(column)
    db.deploy("m", query)
    with held_refresh(db, gate, lambda other: other.refresh("m", force_full=force_full)) as refresh:
        db.execute(change)
    refresh.result()
    db.assert_equal("m", query)
    db.execute(undo)
    db.assert_refresh("m", query, "REINITIALIZE")
    db.execute("UPDATE live.t SET v = v + 1")
    db.assert_refresh("m", query, "INCREMENTAL")


def test_ddl_that_changes_no_meaning_costs_nothing(db):
    gate = create_sources(db)
    query = after_slow_stage("scaled(v)")
    db.deploy("m", query)
    with held_refresh(db, gate, lambda other: other.refresh("m")) as refresh:
        db.execute(f"{SCALED.format(2)}; GRANT USAGE ON SCHEMA live TO PUBLIC; ANALYZE live.t")
    assert refresh.result()["action"] == "INCREMENTAL"
    db.assert_refresh("m", query, "NO_DATA")


def test_schemas_swapped_during_a_refresh_and_swapped_back(db):
    gate = create_sources(db)
    query = after_slow_stage("v")
    db.deploy("m", query)
    with held_refresh(db, gate, lambda other: other.refresh("m", force_full=True)) as refresh:
        db.execute(SWAP_SCHEMAS)
    db.execute(SWAP_SCHEMAS)
    db.assert_refresh("m", query, "INCREMENTAL")
    assert refresh.exception().sqlstate == "40001"


@pytest.mark.parametrize("mode, action", [("INCREMENTAL", "REINITIALIZE"), ("FULL", "FULL")])
def test_a_source_loaded_and_swapped_in_after_the_snapshot_is_not_read_as_empty(db, mode, action):
    gate = create_sources(db)
    query = "SELECT total, v FROM parent, live.t"
    db.deploy("parent", SLOW)
    db.deploy("m", query, refresh_mode=mode)
    rows = db.bag("TABLE m")
    with held_refresh(db, gate, lambda other: other.refresh("m")) as refresh:
        db.execute(f"TRUNCATE spare.t; INSERT INTO spare.t VALUES (8); {SWAP_SCHEMAS}")
    assert db.bag("TABLE m") == rows
    assert refresh.exception().sqlstate == "40001"
    db.assert_refresh("m", query, action)


def test_a_source_swapped_while_capture_is_installed_keeps_its_log(db):
    create_sources(db)
    query = "SELECT v FROM live.t"
    db.deploy("other", "SELECT v FROM spare.t")
    db.define("m", query)
    writer = db.connect()
    writer.execute("BEGIN; DELETE FROM live.t")
    builder = db.connect()
    with ThreadPoolExecutor() as pool:
        build = pool.submit(builder.apply)
        try:
            db.wait_until("SELECT pg_blocking_pids(%s) <> '{}'", builder.connection.info.backend_pid)
            db.execute(SWAP_SCHEMAS)
        finally:
            writer.execute("ROLLBACK")
        build.result()
    db.execute(f"INSERT INTO live.t VALUES (8); {SWAP_SCHEMAS}")
    db.refresh("other")  # which trims the log
    db.execute(SWAP_SCHEMAS)
    db.assert_refresh("m", query, "INCREMENTAL")


def test_the_scheduler_notices_a_detach_that_began_during_a_refresh(live_db):
    db = live_db
    gate = create_sources(db)
    db.execute("""CREATE TABLE t (k int) PARTITION BY LIST (k);
                  CREATE TABLE a PARTITION OF t FOR VALUES IN (1); CREATE TABLE b PARTITION OF t FOR VALUES IN (2);
                  INSERT INTO t VALUES (1), (2)""")
    query = "SELECT total, k FROM parent, t"
    db.define("parent", SLOW, target_lag="DOWNSTREAM")
    db.deploy("m", query, target_lag=FAST)
    gate.shut()
    try:
        db.execute("INSERT INTO driver VALUES (2)")
        gate.wait_for()
        with db.connect() as detacher:
            detacher.execute("SET lock_timeout = '100ms'")
            assert detacher.error("ALTER TABLE t DETACH PARTITION b CONCURRENTLY").sqlstate == "55P03"
    finally:
        gate.open()
    wait_until_current(db, "public.m")
    db.assert_equal("m", query)
    db.wait_until("SELECT count(*) > 0 FROM managed.refresh_history WHERE rows_deleted = 1 AND rows_inserted = 0 "
                  "AND model = 'public.m' AND action = 'INCREMENTAL'")
