"""Generated histories of writes, deployments and kills, under a model with feeds, audits and frozen rows.

One thread makes the history, and notes each state that the model may come to have.  Meanwhile two consumers share a
feed, and a third thread watches the model and a destination.  None of them may ever hold another state.
"""
import itertools
import random
import threading
from collections import Counter

import psycopg

from .chaos import KILLS
from .database import wait_until

KEYS = 12
FROZEN_BELOW = 3
MODEL = """MODEL (name public.m, kind MANAGED, audits (accepted_range(column := total, min_v := 0)),
    physical_properties (target_lag = '100 ms', audit_refreshes = true, frozen where (k < {frozen})));
    SELECT k, sum(v) * {factor} AS total FROM cells GROUP BY k"""
FACTORS = (1, 2, 3)
AUDIT_FAILED = "23514"


def state(rows):
    return frozenset(Counter(rows).items())


class History:
    def __init__(self, db, seed):
        self.cluster, self.name = db.cluster, db.name
        self.random = random.Random(seed)
        self.kills = itertools.cycle(self.random.sample(KILLS, len(KILLS)))
        self.cells = [(k, 1) for k in range(KEYS)]
        self.factors = [1]  # of each deployment so far
        self.possible = set()
        self.copies = {}  # what a consumer held after each position
        self.committed = 0
        self.faults = []
        self.note_states()
        db.execute(f"CREATE TABLE cells AS SELECT k, 1 AS v FROM generate_series(0, {KEYS - 1}) k;"
                   "CREATE TABLE copy (k int PRIMARY KEY, total bigint); INSERT INTO copy TABLE cells")
        self.define(db, 1)
        db.execute("SELECT managed.apply(); SELECT managed.create_feed('shared', 'm');"
                   "SELECT managed.create_feed('copy', 'm', destination => 'copy')")

    def expected(self, factor):
        totals = Counter()
        for k, v in self.cells:
            totals[k] += v * factor
        return [(k, 1) for k in range(FROZEN_BELOW)] + [row for row in totals.items() if row[0] >= FROZEN_BELOW]

    def passes(self):
        return all(total >= 0 for _, total in self.expected(1))

    def note_states(self):
        if self.passes():
            self.possible.update(state(self.expected(factor)) for factor in FACTORS)

    def define(self, db, factor):
        db.execute("SELECT managed.create_model(%s)", MODEL.format(frozen=FROZEN_BELOW, factor=factor))

    # The steps of a history

    def change_cells(self, db, removal, kept, added):
        self.cells = kept + added
        self.note_states()
        with db.connection.transaction():
            db.execute(removal)
            db.execute("INSERT INTO cells SELECT * FROM unnest(%s::int[], %s::int[])",
                       [k for k, _ in added], [v for _, v in added])

    def write(self, db, lowest=0):
        key = self.random.randrange(KEYS)
        kept = [cell for cell in self.cells if cell[0] != key and cell[1] >= 0]
        added = [(self.random.randrange(KEYS), self.random.randint(lowest, 99))
                 for _ in range(self.random.randrange(3))]
        self.change_cells(db, f"DELETE FROM cells WHERE k = {key} OR v < 0", kept, added)

    def spoil(self, db):
        self.write(db, lowest=-9999)

    def reload(self, db):
        self.change_cells(db, "TRUNCATE cells", [], self.random.sample(self.cells, len(self.cells) * 3 // 4))

    def read_own_write(self, db):
        if self.passes():
            db.execute("SELECT managed.wait_for('m')")
            assert state(db.rows("TABLE m")) == state(self.expected(self.factors[-1]))

    def refresh(self, db):
        db.refresh("m", force_full=self.random.random() < 0.5)

    def deploy(self, db):
        factor = self.random.choice([factor for factor in FACTORS if factor != self.factors[-1]])
        self.define(db, factor)
        db.apply()
        self.factors.append(factor)

    def roll_back(self, db):
        if len(self.factors) > 1:
            db.execute("SELECT managed.rollback(deployment => %s)",
                       db.value("SELECT id FROM managed.deployments ORDER BY id DESC OFFSET 1"))
            self.factors.append(self.factors[-2])

    def sweep(self, db):
        db.execute("SELECT managed.janitor(ignore_ttl => true)")
        del self.factors[:-1]

    def kill(self, db):
        kill, victim = next(self.kills)
        kill(db, victim)

    # What goes on meanwhile

    def require_possible(self, rows, who):
        if state(rows) not in self.possible:
            self.faults.append(f"{who} held {sorted(rows)}")

    def consume(self, db, may_roll_back=True):
        rolls_back = may_roll_back and random.random() < 0.3
        with db.connection.transaction(force_rollback=rolls_back):
            committed = self.committed
            rows = db.rows("SELECT * FROM managed.read_feed('shared')")
            if rows and rows[0][0] <= committed:
                self.faults.append(f"position {rows[0][0]} was given again after {committed}")
            for position, group in itertools.groupby(rows, lambda row: row[0]):
                self.apply_position(position, [row[1:] for row in group])
        if rows and not rolls_back:
            self.committed = max(self.committed, rows[-1][0])

    def apply_position(self, position, changes):
        copy = Counter() if changes[0][0] == 0 else self.copies[position - 1].copy()
        if changes[0][0] == 0 and self.committed:
            self.faults.append(f"the feed started over at {position}")
        for weight, data in changes:
            if weight:
                copy[data["k"], data["total"]] += weight
        if min(copy.values()) < 0:
            self.faults.append(f"position {position} removed a row that had not come")
        self.require_possible(list(copy.elements()), f"a consumer at position {position}")
        self.copies[position] = +copy

    def watch(self, db):
        for relation in ("m", "copy"):
            self.require_possible(db.rows(f"TABLE {relation}"), relation)

    def repeat(self, step, stop):
        while not stop.wait(0.02):
            try:
                with self.cluster.connect(self.name) as db:
                    db.execute("SET application_name = load")
                    while not stop.wait(0.01):
                        step(db)
            except Exception as error:
                was_killed = isinstance(error, psycopg.Error) and (error.sqlstate or "57P").startswith("57P")
                if not was_killed:
                    self.faults.append(f"{step.__name__}: {error!r}")

    def take_step(self, step):
        with self.cluster.connect(self.name) as db:
            try:
                step(db)
            except psycopg.Error as error:
                if error.sqlstate != AUDIT_FAILED or self.passes():
                    raise

    def run(self, steps, kills):
        """Takes so many random steps, with the kills among them, and checks that all ends up equal to the model."""
        weights = {self.write: 10, self.spoil: 2, self.reload: 1, self.read_own_write: 6, self.refresh: 2,
                   self.deploy: 2, self.roll_back: 2, self.sweep: 0.5}
        plan = self.random.choices(list(weights), list(weights.values()), k=steps) + [self.kill] * kills
        self.random.shuffle(plan)
        stop = threading.Event()
        threads = [threading.Thread(target=self.repeat, args=(step, stop))
                   for step in (self.consume, self.consume, self.watch)]
        for thread in threads:
            thread.start()
        try:
            for step in [*plan, self.write, self.read_own_write]:
                self.take_step(step)
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        self.check()

    def check(self):
        with self.cluster.connect(self.name) as db:
            self.consume(db, may_roll_back=False)
            assert self.faults == []
            final = state(self.expected(self.factors[-1]))
            position = db.value("SELECT position FROM managed.feeds WHERE feed = 'shared'")
            assert state(self.copies[position].elements()) == final
            wait_until(lambda: state(db.rows("TABLE copy")) == final, "the destination")
