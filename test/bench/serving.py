"""What the extension costs a server that is busy, or idle."""
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

from .measuring import DURABLE, check, cpu_seconds, milliseconds, print_table
from .orders import AGGREGATE, ORDERS, Orders

COPY_ROUNDS = 5
BY_REGION = "SELECT region, sum(amount) AS amount FROM by_customer GROUP BY region"


def update_load(orders, seconds, rate=None, rows=1):
    """Updates orders from two clients, that many rows a transaction; returns the rows updated a second."""
    which = "id = :id" if rows == 1 else f"id BETWEEN :id AND :id + {rows - 1}"
    script = f"\\set id random(1, {orders.count - rows + 1})\nUPDATE orders SET amount = amount + 1 WHERE {which};\n"
    throttle = [f"--rate={rate / rows}"] if rate else []
    result = orders.db.cluster.run("pgbench", "--no-vacuum", "--protocol=prepared", "--client=2", "--max-tries=5",
                                   f"--time={max(round(seconds), 1)}", "--file=-", *throttle,
                                   database=orders.db.name, input=script)
    return rows * float(re.search(r"tps = ([\d.]+)", result.stdout)[1])


def _copy_rates(databases):
    """Rows a second, for each round and database."""
    first, rates = databases[0], []
    count, path = first.count // 5, first.db.cluster.directory / "orders.copy"
    for number in range(COPY_ROUNDS):
        first.db.execute(f"COPY ({first.rows(first.count + 1 + number * count, count)}) TO '{path}'")
        rates.append([1000 * count / milliseconds(each.db.execute, f"COPY orders FROM '{path}'") for each in databases])
    return rates


def _relative(rates, position):
    """Rounds interleave the databases, so that the machine's drift cancels."""
    return median(round_[position] / round_[0] for round_ in rates)


def writers(bench, **settings):
    """throughput of single-row updates and of COPY, with the models deployed and not yet due"""
    with bench.cluster(preload=True, **settings) as cluster:
        databases = bare, one, twenty = [Orders(cluster, bench.scaled(ORDERS)) for _ in range(3)]
        for orders in (one, twenty):
            orders.db.deploy("totals", AGGREGATE.query, target_lag="1 day", refresh_mode="AUTO")
        for number in range(1, 20):
            twenty.db.deploy(f"slice_{number}", f"""SELECT customer_id, max(amount) FROM orders
                WHERE customer_id % 100 = {number} GROUP BY customer_id""", target_lag="1 day")
        rivals = [Orders.under_pg_ivm(cluster, bare.count)] if bench.has_pg_ivm else []
        for rival in rivals:
            rival.create_immv(AGGREGATE)
        bare.db.execute("CHECKPOINT")
        for orders in databases:
            orders.db.execute(orders.update(orders.count // 20))  # or the first round would log whole pages
        updates = [[update_load(orders, seconds=1) for orders in databases + rivals]
                   for _ in range(math.ceil(bench.options.seconds))]
        copies = _copy_rates(databases)
        for orders in (one, twenty):
            orders.db.refresh("totals")
            check(orders.db, AGGREGATE.query, "totals")
    rows = [[name, median(round_[0] for round_ in rates),
             *(bench.goal(f"{name} under {models}, relative", _relative(rates, position), ">=", bound)
               for position, models in ((1, "one model"), (2, "twenty models"))),
             _relative(rates, 3) if len(rates[0]) > 3 else None]
            for name, rates, bound in (("single-row updates", updates, 0.9), ("COPY", copies, 0.8))]
    print_table(["Writer", "No model, rows/s", "One model, relative", "Twenty, relative", "pg_ivm, relative"], rows)


class Probe:
    """Watches the lag from outside: it counts in an order of its own, and sees when each count reaches by_region."""

    def __init__(self, orders):
        self.orders, self.db, self.count = orders, orders.db, 0
        self.db.execute("INSERT INTO customers VALUES (0, 'probe', 'probe'); INSERT INTO orders VALUES (0, 0, 0)")

    def deploy(self, lag):
        self.db.define("by_customer", AGGREGATE.query, target_lag=lag, refresh_mode="AUTO")
        self.db.deploy("by_region", BY_REGION, target_lag=lag, refresh_mode="AUTO")

    def under_load(self, seconds, rate, rows=1):
        """The rate reached, and the 95th percentile of the delays in milliseconds."""
        unseen, delays = {}, []
        with ThreadPoolExecutor(1) as pool:
            load = pool.submit(update_load, self.orders, seconds, rate, rows)
            deadline = time.monotonic() + seconds + 120
            while unseen or not load.done():
                if not load.done():
                    self.count += 1
                    self.db.execute("UPDATE orders SET amount = %s WHERE id = 0", self.count)
                    unseen[self.count] = time.monotonic()
                seen = self.db.value("SELECT amount FROM by_region WHERE region = 'probe'")
                now = time.monotonic()
                delays += [1000 * (now - unseen.pop(count)) for count in list(unseen) if count <= seen]
                if now > deadline:
                    raise TimeoutError("the models stopped following their sources")
                time.sleep(0.01)
        return load.result(), quantiles(delays, n=20)[-1]

    def check(self):
        written = self.db.value("SELECT clock_timestamp()")
        self.db.wait_until("SELECT min(data_timestamp) > %s FROM managed.status", written)
        check(self.db, AGGREGATE.query, "by_customer")
        check(self.db, BY_REGION, "by_region")


def lag(bench, **settings):
    """how soon a change shows at the end of a chain of two models, under load"""
    seconds = bench.options.seconds
    with bench.cluster(preload=True, autovacuum="on", **settings) as cluster:
        probe = Probe(Orders(cluster, bench.scaled(ORDERS)))
        probe.deploy("500 milliseconds")
        reached, delay = probe.under_load(seconds, 2000)
        probe.check()
        rows = [["500 ms", 1, 2000, reached, bench.goal("95th percentile at a 500 ms lag, ms", delay, "<=", 500)]]
        probe.deploy("1 second")
        highest = 0
        for rate in (bench.scaled(5000 * 2 ** step) for step in range(7)):
            reached, delay = probe.under_load(seconds / 2, max(rate, 100), rows=10)
            probe.check()
            rows.append(["1 s", 10, rate, reached, delay])
            highest = max(highest, reached) if delay <= 1000 else highest
            if delay > 1000 or reached < 0.8 * rate:
                break
    print_table(["Target lag", "Rows a transaction", "Rows/s asked", "Rows/s reached", "95% seen within, ms"], rows)
    print(f"\nThe highest of these rates at which a one-second lag held: {highest:,.0f} rows a second.")


def durable(bench):
    """writers and lag again, with fsync and synchronous_commit on"""
    writers(bench, **DURABLE)
    lag(bench, **DURABLE)


def idle(bench):
    """200 models at a one-second lag, with nothing to do"""
    # At this level the server itself writes no WAL while idle.
    with bench.cluster(preload=True, wal_level="minimal", max_wal_senders=0) as cluster:
        db = cluster.create_database()
        for number in range(bench.scaled(200)):
            db.execute(f"CREATE TABLE t{number} AS SELECT i AS k, i AS v FROM generate_series(1, 100) i")
            db.define(f"m{number}", f"SELECT k, sum(v) FROM t{number} GROUP BY k", target_lag="1 second")
        db.apply()
        db.execute("ANALYZE")
        db.execute("VACUUM")  # afterwards, or readers would write WAL as they prune the old statistics
        db.wait_until("SELECT max(lag) < '1 second' FROM managed.status")
        time.sleep(bench.options.seconds / 3)
        watcher = db.value("SELECT pg_backend_pid()")

        def counters():
            return (time.monotonic(), cpu_seconds(cluster.postmaster.pid, but=watcher),
                    int(db.value("SELECT pg_current_wal_insert_lsn() - '0/0'")))

        before, lags = counters(), []
        while time.monotonic() < before[0] + bench.options.seconds:
            lags.append(db.value("SELECT max(lag) FROM managed.status").total_seconds())
            time.sleep(0.13)
        seconds, cpu, wal = (end - start for start, end in zip(before, counters()))
    bench.print_goals(("idle models: per cent of a core", 100 * cpu / seconds, "<", 5),
                      ("idle models: bytes of WAL", wal, "<=", 0),
                      ("idle models: greatest lag, s", max(lags), "<=", 1))
