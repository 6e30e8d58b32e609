"""Looks for queries whose refresh in AUTO does far more work than a full one, over tables large enough to show it."""
from dataclasses import replace

from harness.work import work_of

from .cases import Failure, Session
from .queries import FEATURES
from .rounds import Round, is_practical
from .schemas import Table

COPIES = 100
MAX_PLANNED_COST = 20000  # a query that costs more takes longer than it tells
MAX_RATIO = 3
ALLOWANCE = 2000000  # rows: more than the cheapest plan gets through in 50 ms

# These have tables of their own, or grow with the square of their input.
LEFT_OUT = ("model", "recursion", "clock", "now")


def _multiply(table):
    """Copies of its rows with other ids, whose k has twenty times the values."""
    values = {"id": "id + 10 * copy", "k": "k + 5 * (copy % 20)"}
    return (f"INSERT INTO {table.name} SELECT {', '.join(values.get(name, name) for name in table.columns)} "
            f"FROM {table.name}, generate_series(1, {COPIES}) copy; ANALYZE {table.name}")


def _is_cheap(session, trial):
    plan = session.attempt(session.db.value, f"EXPLAIN (FORMAT JSON) {trial.case.query}")
    return isinstance(plan, list) and plan[0]["Plan"]["Total Cost"] < MAX_PLANNED_COST


def _deploy(session, trial, mode):
    session.db.execute("BEGIN")
    session.db.deploy(trial.name, trial.case.query, refresh_mode=mode)
    session.db.execute("COMMIT")


def excess(session, name):
    """Refreshes a model, and then again in full; a Failure if the first did too much."""
    work = work_of(session.db, name)
    full = work_of(session.db, name, force_full=True)
    if work.rows > MAX_RATIO * full.rows + ALLOWANCE:
        return Failure("too much work", f"{work.rows} rows against {full.rows} in full: {work.reason}")
    return None


def run_costs(cluster, seed, size, depth, features=FEATURES, mode="AUTO"):
    """Returns the trials that were run.  In INCREMENTAL mode, this finds the cliffs that AUTO abandons."""
    round_ = Round(seed, size, depth, tuple(name for name in features if name not in LEFT_OUT))
    setup = [*round_.tables, *(_multiply(table) for table in round_.tables if isinstance(table, Table)), *round_.views]
    with Session(cluster) as session:
        session.run(setup)
        trials = [trial for trial in round_.trials
                  if trial.case.incremental and _is_cheap(session, trial) and is_practical(session, trial)]
        for trial in trials:
            trial.case = replace(trial.case, setup=setup, steps=round_.steps[:2])
            trial.failure = session.attempt(_deploy, session, trial, mode)
        for step in round_.steps[:2]:
            session.run(step)
            for trial in trials:
                trial.failure = trial.failure or session.attempt(excess, session, trial.name)
    return trials
