"""Beside the other extensions that refresh later than the write, where the server has them."""
from .measuring import check, milliseconds, print_table, time_refresh, time_statement
from .orders import ORDERS, SHAPES, Orders

SIZES = (100, 1000, 10_000)
DAILY = "SELECT day, count(*) AS orders, sum(amount) AS amount FROM orders GROUP BY day"


def _ours(bench, query, changes):
    """The median time of a refresh after each change, which is a function from Orders to a statement."""
    def lap(change):
        orders.db.execute(change(orders))
        elapsed, action = time_refresh(orders.db, "model")
        assert action == "INCREMENTAL", action
        return elapsed

    with bench.cluster() as cluster:
        orders = Orders(cluster, bench.scaled(ORDERS))
        orders.db.deploy("model", query, refresh_mode="AUTO")
        orders.vacuum()
        times = [bench.median(lambda: lap(change)) for change in changes]
        check(orders.db, query, "model")
    return times


def _stream_table(bench, query, changes):
    def lap(change):
        db.execute(change(orders))
        return time_statement(db, "SELECT pgtrickle.refresh_stream_table('stream')")

    with bench.cluster(shared_preload_libraries="pg_trickle") as cluster:
        orders = Orders(cluster, bench.scaled(ORDERS), extension="pg_trickle")
        db = orders.db
        db.execute("SELECT pgtrickle.create_stream_table('stream', %s, schedule => '24h')", query)
        orders.vacuum()
        times = [bench.median(lambda: lap(change)) for change in changes]
        columns = ", ".join(column.name for column in db.execute(f"{query} LIMIT 0").description)
        db.execute(f"CREATE VIEW stream_rows AS SELECT {columns} FROM stream")
        check(db, query, "stream_rows")
    return times


def _continuous_aggregate(bench, query, changes):
    def lap(change):
        db.execute(change(orders))
        return milliseconds(db.execute, "CALL refresh_continuous_aggregate('daily', NULL, NULL)")

    with bench.cluster(shared_preload_libraries="timescaledb", jit="off",
                       **{"timescaledb.telemetry_level": "off"}) as cluster:
        orders = Orders(cluster, bench.scaled(ORDERS), extension="timescaledb")
        db = orders.db
        db.execute("ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, day)")
        db.execute("SELECT create_hypertable('orders', 'day', migrate_data => true)")
        db.execute("""CREATE MATERIALIZED VIEW daily WITH (timescaledb.continuous) AS
                      SELECT time_bucket('1 day', day) AS day, count(*), sum(amount) FROM orders GROUP BY 1""")
        orders.vacuum()
        times = [bench.median(lambda: lap(change)) for change in changes]
        check(db, query, "daily")
    return times


def _compare(bench, title, peer, measure, query, changes):
    ours, theirs = (way(bench, query, changes.values()) for way in (_ours, measure))
    print_table([title, "Model, ms", f"{peer}, ms", "Times faster"],
                [[name, one, other, other / one] for name, one, other in zip(changes, ours, theirs)])


def peers(bench):
    """a refresh beside pg_trickle's and TimescaleDB's, where the server has them"""
    sizes = [bench.scaled(size) for size in SIZES]
    updates = {f"{size:,} updated": lambda orders, size=size: orders.update(size) for size in sizes}
    appends = {f"{size:,} added to the last day": lambda orders, size=size: orders.append(size) for size in sizes}
    if bench.has_peer("pg_trickle"):
        for shape in SHAPES:
            _compare(bench, shape.name, "pg_trickle", _stream_table, shape.query, updates)
    if bench.has_peer("timescaledb"):
        _compare(bench, "daily totals", "TimescaleDB", _continuous_aggregate, DAILY, {**appends, **updates})
