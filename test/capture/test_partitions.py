"""Partitions and children that come and go, between refreshes and during one."""
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.worker import Gate

TOTALS = "SELECT k, count(*) AS n, sum(v) AS total FROM t GROUP BY k"
DETACH = "ALTER TABLE t DETACH PARTITION b"
ATTACH = "ALTER TABLE t ATTACH PARTITION b FOR VALUES IN (2)"


@pytest.fixture
def split(db):
    db.execute("""CREATE TABLE t (k int, v int, note text) PARTITION BY LIST (k);
                  CREATE TABLE a PARTITION OF t FOR VALUES IN (1); CREATE TABLE b PARTITION OF t FOR VALUES IN (2);
                  INSERT INTO t VALUES (1, 1), (2, 2), (2, 2), (2, NULL)""")
    return db


def assert_goes_on(db, query):
    db.assert_refresh("m", query, "NO_DATA")
    db.execute("UPDATE t SET v = v + 1")
    db.assert_refresh("m", query, "INCREMENTAL")


@pytest.mark.parametrize("change, action", [
    ("CREATE TABLE c PARTITION OF t FOR VALUES IN (3)", "INCREMENTAL"),
    ("CREATE TABLE c PARTITION OF t FOR VALUES IN (3); INSERT INTO t VALUES (3, 5), (1, 5)", "INCREMENTAL"),
    ("CREATE TABLE c (note text, v int, k int); INSERT INTO c VALUES ('', 9, 3); "
     "ALTER TABLE t ATTACH PARTITION c FOR VALUES IN (3)", "INCREMENTAL"),
    (f"{DETACH}; DELETE FROM b; {ATTACH}", "INCREMENTAL"),
    (DETACH, "INCREMENTAL"),
    (f"{DETACH} CONCURRENTLY", "INCREMENTAL"),
    (f"UPDATE t SET v = 7; {DETACH}; INSERT INTO b VALUES (1, 5); DELETE FROM b WHERE k = 2", "INCREMENTAL"),
    (f"{DETACH}; ALTER TABLE b RENAME TO archive; CREATE TABLE b PARTITION OF t FOR VALUES IN (2); "
     "INSERT INTO t VALUES (2, 2)", "INCREMENTAL"),
    (f"{DETACH}; ALTER TABLE b DROP note", "INCREMENTAL"),
    (f"{DETACH}; ALTER TABLE b DROP v", "REINITIALIZE"),
    (f"{DETACH}; ALTER TABLE b ALTER v TYPE int USING 0", "REINITIALIZE"),
    (f"{DETACH}; ALTER TABLE b DISABLE TRIGGER ALL; DELETE FROM b", "REINITIALIZE"),
    (f"{DETACH}; TRUNCATE b", "REINITIALIZE"),
    (f"{DETACH}; DROP TABLE b", "REINITIALIZE"),
    ("DROP TABLE b; CREATE TABLE b PARTITION OF t FOR VALUES IN (2)", "REINITIALIZE"),
])
def test_partitions_come_and_go(split, change, action):
    split.deploy("m", TOTALS)
    split.execute(change)
    split.assert_refresh("m", TOTALS, action)
    assert_goes_on(split, TOTALS)


def test_a_child_stops_inheriting(db):
    db.execute("""CREATE TABLE t (k int, v int); CREATE TABLE child () INHERITS (t);
                  INSERT INTO t VALUES (1, 1); INSERT INTO child VALUES (1, 2), (2, 3)""")
    db.deploy("m", TOTALS)
    db.execute("ALTER TABLE child NO INHERIT t")
    db.assert_refresh("m", TOTALS, "INCREMENTAL")
    assert_goes_on(db, TOTALS)


def test_rows_written_to_a_detached_partition_are_not_evaluated(split):
    query = "SELECT k, 10 / v AS share, note FROM t"
    split.execute("UPDATE t SET note = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i)")
    split.deploy("m", query)
    split.execute(f"{DETACH}; INSERT INTO b VALUES (2, 0); UPDATE b SET v = 0 WHERE v IS NULL")
    split.assert_refresh("m", query, "INCREMENTAL")


def test_a_locked_detached_partition_is_not_waited_for(split):
    split.deploy("m", TOTALS)
    split.execute(DETACH)
    with split.connect() as archiver:
        archiver.execute("BEGIN; LOCK b")
        split.assert_refresh("m", TOTALS, "REINITIALIZE")


def test_a_parent_that_reads_a_detached_partition_leaves_its_log_for_the_child(split):
    split.deploy("archive", "SELECT count(*) AS n, sum(v) AS total FROM b")
    query = "SELECT k, v FROM t UNION ALL SELECT n::int, total::int FROM archive"
    split.deploy("m", query)
    split.execute(f"{DETACH}; DELETE FROM b WHERE v = 2")
    split.assert_refresh("m", query, "INCREMENTAL")


def test_a_detach_that_is_still_pending(split):
    split.deploy("m", TOTALS)
    with split.connect() as reader:
        reader.execute("BEGIN; TABLE t")
        split.execute("SET lock_timeout = '100ms'")
        assert split.error(f"{DETACH} CONCURRENTLY").sqlstate == "55P03"
    split.execute("RESET lock_timeout")
    split.assert_refresh("m", TOTALS, "INCREMENTAL")
    split.execute(f"{DETACH} FINALIZE")
    assert_goes_on(split, TOTALS)


@pytest.mark.parametrize("force_full", [False, True])
def test_a_partition_attached_during_a_refresh_is_counted_once(split, force_full):
    gate = Gate(split)
    query = """SELECT t.k, t.v, slow.total
               FROM t, (SELECT sum(gated(v)) AS total FROM driver) slow"""
    split.execute("""CREATE TABLE driver AS SELECT 1 AS v;
                     CREATE TABLE c (LIKE t); INSERT INTO c VALUES (3, 3)""")
    split.deploy("m", query)
    split.execute("INSERT INTO driver VALUES (2)")
    gate.shut()
    with ThreadPoolExecutor() as pool, split.connect() as refresher:
        refresh = pool.submit(refresher.refresh, "m", force_full=force_full)
        try:
            gate.wait_for()
            split.execute("ALTER TABLE t ATTACH PARTITION c FOR VALUES IN (3)")
        finally:
            gate.open()
        refresh.result()
    split.assert_refresh("m", query, "REINITIALIZE")
    assert_goes_on(split, query)


def test_partitions_move_between_sources_at_random(db):
    query = """SELECT x.v, count(*) AS n, count(y.k) AS matches, max(x.k) AS highest
               FROM x LEFT JOIN y USING (v) GROUP BY x.v"""
    rng = random.Random(4)
    parents = dict.fromkeys(range(6))
    db.execute("CREATE TABLE x (k int, v int) PARTITION BY LIST (k); CREATE TABLE y (LIKE x) PARTITION BY LIST (k)")
    for k in parents:
        db.execute(f"CREATE TABLE p{k} (LIKE x); INSERT INTO p{k} SELECT {k}, generate_series(1, 4)")
    db.deploy("m", query)

    def move(k, parent):
        if parents[k]:
            db.execute(f"ALTER TABLE {parents[k]} DETACH PARTITION p{k}")
        if parent:
            db.execute(f"ALTER TABLE {parent} ATTACH PARTITION p{k} FOR VALUES IN ({k})")
        parents[k] = parent

    def write():
        k, v = rng.randrange(6), rng.randrange(5)
        db.execute(rng.choice([f"INSERT INTO p{k} VALUES ({k}, {v})", f"DELETE FROM p{k} WHERE v = {v}",
                               f"UPDATE p{k} SET v = nullif(v + 1, 5)"]))

    for _ in range(40):
        for k in rng.sample(range(6), 2):
            write()
            move(k, rng.choice([parent for parent in ("x", "y", None) if parent != parents[k]]))
            write()
        db.assert_refresh("m", query, "INCREMENTAL")


def test_among_many_partitions_no_change_and_no_idle_trigger_is_missed(db):
    query = "SELECT k % 7, sum(v) FROM wide GROUP BY 1"
    db.execute("CREATE TABLE wide (k int, v int) PARTITION BY LIST (k)")
    db.execute("".join(f"CREATE TABLE wide_{k} PARTITION OF wide FOR VALUES IN ({k});" for k in range(40)))
    db.execute("INSERT INTO wide SELECT k, k FROM generate_series(0, 39) k")
    db.deploy("sums", query)
    for keys in ("0", "39", "3, 4, 20"):
        db.execute(f"UPDATE wide SET v = v + 1 WHERE k IN ({keys})")
        db.assert_refresh("sums", query)
    db.assert_refresh("sums", query, "NO_DATA")
    db.execute("""ALTER TABLE wide_9 DISABLE TRIGGER ALL; UPDATE wide_9 SET v = 0;
                  ALTER TABLE wide_9 ENABLE ALWAYS TRIGGER managed_models_capture,
                                     ENABLE ALWAYS TRIGGER managed_models_truncate""")
    db.assert_refresh("sums", query, "REINITIALIZE")


@pytest.mark.parametrize("addition", [
    "CREATE TABLE late PARTITION OF days FOR VALUES IN (2)",
    "CREATE TABLE late (n int, note text, day int); ALTER TABLE days ATTACH PARTITION late FOR VALUES IN (2)",
    "CREATE TABLE late (LIKE days) PARTITION BY LIST (n); CREATE TABLE leaf PARTITION OF late DEFAULT;"
    "ALTER TABLE days ATTACH PARTITION late FOR VALUES IN (2)"])
def test_a_new_partition_needs_no_break_in_its_writes(db, addition):
    query = "SELECT day, sum(n) FROM days GROUP BY day"
    role = db.create_role(member=False)
    db.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
    owner = db.connect(role)
    owner.execute("CREATE TABLE days (day int, note text, n int) PARTITION BY LIST (day);"
                  "CREATE TABLE early PARTITION OF days FOR VALUES IN (1)")
    model = db.deploy("daily", query)
    owner.execute(f"{addition}; INSERT INTO days VALUES (2, '', 1)")
    db.execute("SELECT managed.janitor(); SET lock_timeout = '1s'")
    for n in 10, 100:
        owner.execute(f"BEGIN; INSERT INTO days VALUES (2, '', {n})")
        db.assert_refresh(model, query)
        owner.execute("COMMIT")
    db.assert_refresh(model, query)
