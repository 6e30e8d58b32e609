"""How planning grows with the number of models."""
from .measuring import milliseconds, print_table

BATCH = 1000  # models to an apply, which holds locks on all that it builds


def _add_models(db, first, count):
    """In chains of five, each from one of a hundred tables."""
    for number in range(first, first + count):
        source = f"m{number - 1}" if number % 5 else f"t{number // 5 % 100}"
        db.define(f"m{number}", f"SELECT k, v + {number} AS v FROM {source} WHERE k > 0", initialize="ON_SCHEDULE")
    db.apply()


def _time_plan(db):
    changes = []
    elapsed = milliseconds(lambda: changes.extend(db.rows("SELECT * FROM managed.plan()")))
    assert not changes, changes[:3]
    return elapsed


def plan(bench):
    """planning 1,000 and 10,000 unchanged models"""
    times, deployed = {}, 0
    with bench.cluster(max_locks_per_transaction=1024) as cluster:
        db = cluster.create_database()
        db.execute("".join(f"CREATE TABLE t{number} (k int, v int);" for number in range(100)))
        for count in (bench.scaled(1000), bench.scaled(10_000)):
            for first in range(deployed, count, BATCH):
                _add_models(db, first, min(BATCH, count - first))
            deployed = count
            db.execute("VACUUM ANALYZE")
            times[count] = bench.median(lambda: _time_plan(db))
    few, many = times.values()
    print_table(["Models", "Plan, ms"], times.items())
    bench.print_goals(("planning the smaller number, ms", few, "<", 2000),
                      ("planning ten times as many, relative", many / few, "<=", 12))
