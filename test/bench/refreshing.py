"""What one refresh costs."""
import re
from collections import defaultdict
from pathlib import Path
from statistics import median

from . import chart
from .measuring import check, milliseconds, print_table, sampling, time_refresh, time_statement
from .orders import AGGREGATE, ORDERS, SHAPES, Orders

# Rows updated, and how many times faster than REFRESH MATERIALIZED VIEW that must be.
SPEEDUPS = {100: 150, 1000: 100, 10_000: 15, 100_000: 2, ORDERS: None}
PG_IVM_MAX_ROWS = 10_000  # its time grows with the square
MAX_LAPS_OF_EVERY_ROW = 3
MODES = ("incremental", "auto", "full")


class Race:
    """A model in AUTO mode and its rivals, over the same changes."""

    def __init__(self, bench, cluster, shape):
        self.bench, self.shape = bench, shape
        self.orders = Orders(cluster, bench.scaled(ORDERS))
        self.db = db = self.orders.db
        self.peers = bench.options.peers
        db.deploy("model", shape.query, refresh_mode="AUTO")
        db.execute(f"""CREATE MATERIALIZED VIEW plain AS {shape.query};
                       CREATE TABLE delta (id int, customer_id int, old_amount numeric, new_amount numeric)""")
        if self.peers:
            db.execute("CREATE TABLE by_hand AS TABLE plain; CREATE UNIQUE INDEX ON by_hand (id)")
        self.lap(1)  # warms the caches

    def lap(self, rows, concurrently=False):
        """Updates that many orders, and times each way.  Ours goes first, into the coldest caches."""
        db, times = self.db, {}
        db.execute(f"""TRUNCATE delta;
                       WITH changed AS ({self.orders.update(rows)} RETURNING id, customer_id, amount - 1, amount)
                       INSERT INTO delta TABLE changed;
                       ANALYZE delta""")
        times["AUTO"], action = time_refresh(db, "model")
        if self.peers:
            times["by hand"] = time_statement(db, self.shape.by_hand)
        if concurrently:
            db.execute("CREATE UNIQUE INDEX plain_key ON plain (id)")
            times["CONCURRENTLY"] = time_statement(db, "REFRESH MATERIALIZED VIEW CONCURRENTLY plain")
            db.execute("DROP INDEX plain_key")
        if self.peers and rows >= self.orders.count:
            db.execute("VACUUM by_hand")
            times["reload"] = time_statement(db, f"DELETE FROM by_hand; INSERT INTO by_hand {self.shape.query}")
        times["REFRESH"] = time_statement(db, "REFRESH MATERIALIZED VIEW plain")
        check(db, "TABLE plain", "model", *["by_hand"] * self.peers)
        return times, action

    def run(self, rows):
        """The median time of each way, and what AUTO chose.  CONCURRENTLY takes long, and is timed once."""
        samples, actions = defaultdict(list), set()
        at_an_end = rows in (self.bench.scaled(min(SPEEDUPS)), self.orders.count)
        every_row, repeat = rows >= self.orders.count, self.bench.options.repeat
        for lap in range(min(repeat, MAX_LAPS_OF_EVERY_ROW) if every_row else repeat):
            if lap == 0 or every_row:
                self.orders.vacuum()
            times, action = self.lap(rows, concurrently=self.peers and lap == 0 and at_an_end)
            actions.add(action)
            for way, elapsed in times.items():
                samples[way].append(elapsed)
        return {way: median(values) for way, values in samples.items()}, ", ".join(sorted(actions))


def pg_ivm_times(bench, cluster, shape):
    """What it adds to the UPDATE, in which it does its work."""
    orders = Orders.under_pg_ivm(cluster, bench.scaled(ORDERS))
    sizes = [size for size in SPEEDUPS if size <= PG_IVM_MAX_ROWS]

    def update(size):
        return time_statement(orders.db, orders.update(bench.scaled(size)))

    alone = {size: bench.median(lambda: update(size)) for size in sizes}
    orders.create_immv(shape)
    added = {size: max(bench.median(lambda: update(size)) - alone[size], 0.01) for size in sizes}
    check(orders.db, shape.query, "immv_rows")
    return added


def ratios(bench, name, size, times):
    """One row of the table of ratios."""
    def against(way):
        return times[way] / times["AUTO"] if way in times else None

    faster, concurrently = against("REFRESH"), against("CONCURRENTLY")
    if SPEEDUPS[size]:
        faster = bench.goal(f"{name}, times faster than REFRESH", faster, ">=", SPEEDUPS[size])
    elif concurrently:
        concurrently = bench.goal(f"{name}, times faster than CONCURRENTLY", concurrently, ">=", 1)
    pg_ivm = against("pg_ivm") and bench.goal(f"{name}, times faster than pg_ivm", against("pg_ivm"), ">=", 1)
    return [faster, concurrently, pg_ivm, against("by hand")]


def refresh(bench):
    """a refresh after updates of 100 to all of 1,000,000 orders, beside its rivals"""
    ways = ["AUTO", "by hand", "pg_ivm", "REFRESH", "CONCURRENTLY"]
    panels = {}
    for shape in SHAPES:
        with bench.cluster() as cluster:
            race = Race(bench, cluster, shape)
            results = {size: race.run(bench.scaled(size)) for size in SPEEDUPS}
            for size, elapsed in pg_ivm_times(bench, cluster, shape).items() if bench.has_pg_ivm else ():
                results[size][0]["pg_ivm"] = elapsed
        print_table([f"{shape.name}: rows updated", "AUTO chose", *(f"{way}, ms" for way in ways)],
                    [[bench.scaled(size), action, *map(times.get, ways)] for size, (times, action) in results.items()])
        print_table(["AUTO, times faster than", "REFRESH", "CONCURRENTLY", "pg_ivm", "by hand"],
                    [[bench.scaled(size), *ratios(bench, f"{shape.name}, {bench.scaled(size):,} rows", size, times)]
                     for size, (times, _) in results.items()])
        if bench.options.peers:
            fewest, every = results[min(SPEEDUPS)][0], results[ORDERS][0]
            bench.print_goals(
                (f"{shape.name}, fewest rows, over by hand", fewest["AUTO"] / fewest["by hand"], "<=", 1.5),
                (f"{shape.name}, every row, over DELETE and INSERT", every["AUTO"] / every["reload"], "<=", 1))
        panels[shape.name] = {bench.scaled(size): times for size, (times, _) in results.items()}
    bench.options.chart.write_text(chart.draw(panels))


def _time_modes(orders, shape, rows):
    """The better of two times for each mode, in opposite orders: the first warms caches, and the last trims the log."""
    times = defaultdict(list)
    for modes in (MODES, MODES[::-1]):
        orders.vacuum()
        orders.db.execute(orders.update(rows))
        for mode in modes:
            elapsed, action = time_refresh(orders.db, f"in_{mode}")
            assert mode in ("auto", action.lower()), (mode, action)
            times[mode].append((elapsed, action))
        check(orders.db, shape.query, *(f"in_{mode}" for mode in MODES))
    return [min(times[mode]) for mode in MODES]


def choice(bench):
    """AUTO beside the two methods that it chooses from"""
    for shape in SHAPES:
        table = []
        with bench.cluster() as cluster:
            orders = Orders(cluster, bench.scaled(ORDERS))
            for mode in MODES:
                orders.db.deploy(f"in_{mode}", shape.query, refresh_mode=mode.upper())
            for rows in map(bench.scaled, (10_000, 100_000, 300_000, ORDERS)):
                (incremental, _), (auto, action), (full, _) = _time_modes(orders, shape, rows)
                name = f"{shape.name}, {rows:,} rows, AUTO over the better method"
                table.append([rows, action, auto, incremental, full,
                              bench.goal(name, auto / min(incremental, full), "<=", 1.5)])
        print_table([f"{shape.name}: rows updated", "AUTO chose", "AUTO, ms", "INCREMENTAL, ms", "FULL, ms",
                     "AUTO / the better"], table)


def _first_builds(bench, db, shape):
    """The time of a first build over that of CREATE TABLE AS with an index; leaves one of each."""
    builds, copies = [], []
    for attempt in range(bench.options.repeat):
        db.execute("DROP TABLE IF EXISTS copied")
        copies.append(time_statement(db, f"CREATE TABLE copied AS {shape.query}; CREATE UNIQUE INDEX ON copied (id)"))
        # A new name, so that no earlier version can be reused.
        model = db.define(f"built_{SHAPES.index(shape)}_{attempt}", shape.query, refresh_mode="AUTO")
        builds.append(milliseconds(db.apply))
    check(db, "TABLE copied", model)
    return median(builds) / median(copies), model


def _longest_write_during_build(orders):
    writer = orders.db.connect()
    orders.db.define("raced", AGGREGATE.query)
    with sampling(lambda: milliseconds(writer.execute, orders.update(1)), pause=0.002) as waits:
        orders.db.apply()
    orders.db.refresh("raced")
    check(orders.db, AGGREGATE.query, "raced")
    return max(waits)


def basics(bench):
    """a first build, a refresh with nothing to do, and reading through the view"""
    with bench.cluster() as cluster:
        orders = Orders(cluster, bench.scaled(ORDERS))
        db = orders.db
        goals = [("longest write during a first build, ms", _longest_write_during_build(orders), "<", 500)]
        for shape in SHAPES:
            build, model = _first_builds(bench, db, shape)
            orders.vacuum()
            idle = median(time_refresh(db, model)[0] for _ in range(200))
            read = median(time_statement(db, f"SELECT sum(amount) FROM {model}") /
                          time_statement(db, "SELECT sum(amount) FROM copied") for _ in range(15))
            goals += [(f"{shape.name}: first build / CREATE TABLE AS and an index", build, "<=", 1.5),
                      (f"{shape.name}: refresh with nothing pending, ms", idle, "<", 1),
                      (f"{shape.name}: scan of the view / of a plain table", read, "<=", 1.1)]
    bench.print_goals(*goals)


def _small_refreshes(bench, *databases):
    """The median time in each.  They take turns, so that the machine's drift cancels."""
    def once(orders):
        orders.db.execute(orders.update(bench.scaled(1000)))
        elapsed, action = time_refresh(orders.db, "totals")
        assert action == "INCREMENTAL", action
        check(orders.db, AGGREGATE.query, "totals")
        return elapsed

    for orders in databases:
        orders.vacuum()
        orders.db.execute(orders.update(bench.scaled(1000)))
        orders.db.refresh("totals")  # warms the caches
    rounds = [[once(orders) for orders in databases] for _ in range(bench.options.repeat)]
    return map(median, zip(*rounds))


def growth(bench):
    """1,000 changes at ten times the rows, and behind another model's backlog"""
    with bench.cluster() as cluster:
        small, large, held = (Orders(cluster, bench.scaled(count)) for count in (ORDERS, 10 * ORDERS, ORDERS))
        for orders in (small, large, held):
            orders.db.deploy("totals", AGGREGATE.query, refresh_mode="AUTO")
        held.db.deploy("sleeper", f"{AGGREGATE.query} HAVING count(*) > 1")
        held.db.execute("SELECT managed.suspend('sleeper')")
        held.db.execute(held.update(held.count))
        held.db.refresh("totals")
        at_one, at_ten, behind = _small_refreshes(bench, small, large, held)
    print_table(["Orders", "Backlog", "Refresh, ms"],
                [[small.count, 0, at_one], [large.count, 0, at_ten], [held.count, held.count, behind]])
    bench.print_goals(("refresh at ten times the rows, relative", at_ten / at_one, "<=", 1.5),
                      ("refresh behind a suspended model's backlog, relative", behind / at_one, "<=", 1.5))


def _peak_megabytes(db, sql):
    """Of a new backend's private memory."""
    with db.connect() as session:
        status = Path(f"/proc/{session.value('SELECT pg_backend_pid()')}/status")
        with sampling(lambda: int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]), pause=0.02) as kilobytes:
            session.execute(sql)
    return max(kilobytes) / 1024


def memory(bench):
    """a load of 10,000,000 rows in one statement, and its refresh"""
    with bench.cluster(max_parallel_workers_per_gather=0) as cluster:  # one process to watch
        orders = Orders(cluster, bench.scaled(ORDERS))
        db, modes = orders.db, ("AUTO", "INCREMENTAL")
        db.execute("DROP INDEX orders_customer_id_idx")  # takes time, and no memory
        models = [db.deploy(f"in_{mode}", AGGREGATE.query, refresh_mode=mode) for mode in modes]
        load = f"INSERT INTO orders {orders.rows(orders.count + 1, 10 * orders.count)}"
        goals = [("peak memory of the load, MB", _peak_megabytes(db, load), "<", 500)]
        goals += [(f"peak memory of the refresh in {mode} mode, MB",
                   _peak_megabytes(db, f"SELECT managed.refresh('{model}')"), "<", 500)
                  for mode, model in zip(modes, models)]
        check(db, AGGREGATE.query, *models)
    bench.print_goals(*goals)
