"""The shapes of TPC-H's 22 queries, over data of its proportions.  Not an official TPC-H result."""
import re
from pathlib import Path
from statistics import geometric_mean, median

from .measuring import check, print_table, time_refresh, time_statement

HERE = Path(__file__).parent
ORDERS = 150_000  # with four lines each on average
QUERIES = dict(re.findall(r"^-- (q\d+):.*\n([^;]*);", (HERE / "tpch_queries.sql").read_text(), re.MULTILINE))
FRACTIONS = (0.001, 0.01)


def load(db, orders):
    db.execute((HERE / "tpch_data.sql").read_text())
    db.execute(f"CALL populate({orders})")
    db.execute("VACUUM ANALYZE")


def change(db, fraction):
    db.execute(f"CALL churn({fraction})")


def _race(bench, db, fraction):
    """For each query: the median times of the refresh and of REFRESH, and whether it was always incremental."""
    laps = {name: [] for name in QUERIES}
    for _ in range(bench.options.repeat):
        change(db, fraction)
        for name in QUERIES:
            elapsed, action = time_refresh(db, name)
            rival = time_statement(db, f"REFRESH MATERIALIZED VIEW plain_{name}")
            check(db, f"TABLE plain_{name}", name)
            laps[name].append((elapsed, rival, action in ("INCREMENTAL", "NO_DATA")))
    columns = {name: list(zip(*values)) for name, values in laps.items()}
    return {name: (median(ours), median(rival), all(flags)) for name, (ours, rival, flags) in columns.items()}


def tpch(bench):
    """22 queries at 600,000 line items, after changes to 0.1% and to 1% of orders and partsupp"""
    with bench.cluster() as cluster:
        db = cluster.create_database()
        load(db, bench.scaled(ORDERS))
        for name, query in QUERIES.items():
            db.deploy(name, query, refresh_mode="AUTO")
            db.execute(f"CREATE MATERIALIZED VIEW plain_{name} AS {query}")
        db.execute("VACUUM ANALYZE")
        change(db, FRACTIONS[0])
        for name in QUERIES:
            db.refresh(name)  # warms the caches
        results = [_race(bench, db, fraction) for fraction in FRACTIONS]

    def cells(ours, rival, incremental):
        return ["INCREMENTAL" if incremental else "FULL", ours, rival, rival / ours]

    header = [title for fraction in FRACTIONS for title in (f"{fraction:.1%}", "ms", "REFRESH, ms", "Times faster")]
    print_table(["Query", *header],
                [[name, *(cell for result in results for cell in cells(*result[name]))] for name in QUERIES])
    summary = []
    for name, figure, bound in (
            ("queries incremental", lambda rows: sum(incremental for *_, incremental in rows), 20),
            ("least speed-up", lambda rows: min(rival / ours for ours, rival, _ in rows), 1),
            ("geometric mean speed-up", lambda rows: geometric_mean(rival / ours for ours, rival, _ in rows), 30)):
        first, *others = (figure(result.values()) for result in results)
        summary.append([name, bench.goal(f"TPC-H, {name}", first, ">=", bound), *others])
    print_table(["Changed", *(f"{fraction:.1%}" for fraction in FRACTIONS)], summary)
