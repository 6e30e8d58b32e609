"""What the parts share: clusters, timings, the check of the rows, and the report."""
import operator
import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from harness import Cluster

# The data fits in memory, and nothing runs behind a timing: parts vacuum for themselves.
# REFRESH MATERIALIZED VIEW always commits synchronously, so fsync would count against it alone.
SETTINGS = {"shared_buffers": "2GB", "work_mem": "64MB", "maintenance_work_mem": "256MB", "fsync": "off",
            "synchronous_commit": "off", "max_wal_size": "8GB", "checkpoint_timeout": "1h", "autovacuum": "off"}
DURABLE = {"fsync": "on", "synchronous_commit": "on"}
COMPARISONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}


class WrongRows(Exception):
    pass


class Bench:
    def __init__(self, installation, options):
        self.installation = installation
        self.options = options
        self.settings = {**SETTINGS, **dict(setting.split("=", 1) for setting in options.set)}
        self.has_pg_ivm = self.has_peer("pg_ivm")
        self.met = []
        self.missed = []

    def has_peer(self, extension):
        return self.options.peers and self.installation.has_extension(extension)

    def scaled(self, count):
        return max(1, round(count * self.options.scale))

    def cluster(self, preload=False, **settings):
        return Cluster(self.installation, preload, {**self.settings, **settings})

    def median(self, measure):
        return median(measure() for _ in range(self.options.repeat))

    def goal(self, name, value, comparison, bound):
        """Keeps the verdict, and returns the value as a cell of a table."""
        met = COMPARISONS[comparison](value, bound)
        text = f"{number(value)} ({'goal' if met else 'MISSED'} {comparison} {bound:g})"
        (self.met if met else self.missed).append(f"{name}: {text}")
        return text

    def print_goals(self, *goals):
        print_table(["Measure", "Figure"], [[goal[0], self.goal(*goal)] for goal in goals])


def number(value):
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"


def print_table(header, rows):
    cells = [header, *([number(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    print()
    for row in cells:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)


def milliseconds(action, *arguments):
    """As the client sees it, commit included."""
    start = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - start)


def time_statement(db, sql):
    """For a rival's statement.  Compiling it would only flatter us."""
    db.execute("SET jit = off")
    elapsed = milliseconds(db.execute, sql)
    db.execute("RESET jit")
    return elapsed


def time_refresh(db, model):
    """The time and the action."""
    actions = []
    elapsed = milliseconds(lambda: actions.extend(db.column("SELECT action FROM managed.refresh(%s)", model)))
    return elapsed, actions[-1]


def cpu_seconds(postmaster, but=None):
    """Of the server's processes, those that have exited included."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        pid, parent = int(path.parent.name), int(fields[1])
        if postmaster in (pid, parent) and pid != but:
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def checksum(db, query):
    """Of a bag of rows as text; at these sizes, much quicker than comparing the bags."""
    return db.rows(f"SELECT count(*), sum(hashtextextended(ROW(q.*)::text, 0)) FROM ({query}) q")


def check(db, query, *relations):
    expected = checksum(db, query)
    for relation in relations:
        if checksum(db, f"TABLE {relation}") != expected:
            raise WrongRows(f"{relation} differs from its query:\n{db.difference(relation, query)}")


@contextmanager
def sampling(sample, pause):
    """Calls sample() from another thread while the block runs, and yields the list of its values."""
    values, errors, done = [], [], threading.Event()

    def loop():
        try:
            while not values or not done.wait(pause):
                values.append(sample())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield values
    finally:
        done.set()
        thread.join()
    if errors:
        raise errors[0]
