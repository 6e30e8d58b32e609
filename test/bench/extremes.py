"""Very many partitions, models or databases, and very large values."""
import time
from statistics import median, quantiles

from .measuring import check, cpu_seconds, print_table, sampling, time_refresh

TOTALS = "SELECT k, sum(v) FROM {} GROUP BY k"


def partitions(bench):
    """one changed row among 1,000 partitions, beside the same in a plain table"""
    def lap(table):
        db.execute(f"UPDATE {table} SET v = v + 1 WHERE id = 55")
        elapsed, action = time_refresh(db, f"of_{table}")
        assert action == "INCREMENTAL", action
        return elapsed

    count = bench.scaled(1000)
    with bench.cluster(max_locks_per_transaction=256) as cluster:
        db = cluster.create_database()
        db.execute("CREATE TABLE plain (id int PRIMARY KEY, k int, v int);"
                   "CREATE TABLE split (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id)")
        for first in range(0, 100 * count, 100):
            db.execute(f"CREATE TABLE split_{first} PARTITION OF split FOR VALUES FROM ({first}) TO ({first + 100})")
        for table in ("plain", "split"):
            db.execute(f"INSERT INTO {table} SELECT i, i % 100, i FROM generate_series(0, {100 * count - 1}) i")
            db.deploy(f"of_{table}", TOTALS.format(table), refresh_mode="AUTO")
        db.execute("VACUUM ANALYZE")
        plain, split = map(median, zip(*((lap("plain"), lap("split")) for _ in range(20 * bench.options.repeat))))
        check(db, TOTALS.format("split"), "of_split", "of_plain")
    print_table(["Partitions", "Refresh, ms"], [[0, plain], [count, split]])
    bench.print_goals(("one row among the partitions, over a plain table", split / plain, "<=", 3))


def _wal_kilobytes(db, statement):
    before = db.value("SELECT pg_current_wal_insert_lsn()")
    db.execute(statement)
    return float(db.value("SELECT pg_current_wal_insert_lsn() - %s", before)) / 1000


def values(bench):
    """the WAL to update an integer beside an unchanged 1 MB value that a model reads"""
    with bench.cluster() as cluster:
        db = cluster.create_database()
        db.execute("""CREATE TABLE docs (id int PRIMARY KEY, n int, body text);
                      INSERT INTO docs SELECT 1, 0, string_agg(md5(i::text), '') FROM generate_series(1, 32768) i""")
        db.deploy("copied", "TABLE docs")
        steps = ("UPDATE docs SET n = n + 1", "SELECT managed.refresh('copied')")
        laps = [[_wal_kilobytes(db, step) for step in steps] for _ in range(5)]
        check(db, "TABLE docs", "copied")
    write, refresh = map(median, zip(*laps))
    bench.print_goals(("WAL of the update, kB", write, "<", 10), ("WAL of its refresh, kB", refresh, "<", 10))


def busy(bench):
    """1,000 models at a two-second lag, whose sources all keep changing"""
    count, tables = bench.scaled(1000), bench.scaled(100)
    with bench.cluster(preload=True, autovacuum="on", max_locks_per_transaction=1024) as cluster:
        db = cluster.create_database()
        for number in range(tables):
            db.execute(f"CREATE TABLE t{number} AS SELECT i AS k, i AS v FROM generate_series(1, 100) i")
        queries = {f"m{number}": TOTALS.format(f"t{number % tables}").replace("(v)", f"(v + {number})")
                   for number in range(count)}
        for name, query in queries.items():
            db.define(name, query, target_lag="2 seconds")
        db.apply()
        writer, lags = db.connect(), []
        write = "".join(f"UPDATE t{number} SET v = v + 1 WHERE k = 1;" for number in range(tables))
        with sampling(lambda: writer.execute(write), pause=0.25):
            time.sleep(bench.options.seconds)
            end = time.monotonic() + bench.options.seconds
            while len(lags) < 2 or time.monotonic() < end:
                lags.append(db.value("SELECT max(lag) FROM managed.status").total_seconds())
                time.sleep(0.37)
        db.wait_until("SELECT min(data_timestamp) > %s FROM managed.status", db.value("SELECT clock_timestamp()"))
        for name, query in queries.items():
            check(db, query, name)
    bench.print_goals(("busy models: greatest lag, 95th percentile, s",
                       quantiles(lags, n=20, method="inclusive")[-1], "<=", 2))


def databases(bench):
    """31 databases, each with an idle model at a one-second lag"""
    with bench.cluster(preload=True) as cluster:
        names = [f"idle_{number}" for number in range(bench.scaled(31))]
        for name in names:
            with cluster.create_database(name) as db:
                db.execute("CREATE TABLE t (k int, v int)")
                db.deploy("totals", TOTALS.format("t"), target_lag="1 second")
        time.sleep(bench.options.seconds)
        before = cpu_seconds(cluster.postmaster.pid)
        time.sleep(bench.options.seconds)
        share = (cpu_seconds(cluster.postmaster.pid) - before) / bench.options.seconds
        lags = []
        for name in names:
            with cluster.connect(name) as db:
                lags.append(db.value("SELECT lag FROM managed.status").total_seconds())
    bench.print_goals(("idle databases: per cent of a core", 100 * share, "<=", 10),
                      ("idle databases: greatest lag, s", max(lags), "<=", 1))
