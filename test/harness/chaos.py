"""A workload whose models can be checked at any moment, and ways to kill the processes that serve it."""
import itertools
import os
import random
import signal
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from .database import wait_until
from .worker import FAST, assert_followed, processes, wait_until_current

ACCOUNTS = 2000


class Bank:
    """Money only moves between accounts, so at any one instant the two halves of the bank sum to zero."""

    MODELS = {
        "public.ledger": ("DOWNSTREAM", "SELECT a.id, b.region, a.balance FROM accounts a JOIN branches b"
                                        " ON b.id = a.branch"),
        "public.east": (FAST, "SELECT region, sum(balance) AS balance FROM ledger WHERE id % 2 = 0 GROUP BY region"),
        "public.west": ("300 milliseconds", "SELECT region, sum(balance) AS balance, max(balance) AS richest"
                                            " FROM ledger WHERE id % 2 = 1 GROUP BY region"),
        "public.diamond": (FAST, "SELECT sum(balance) AS total, sum(abs(balance)) AS volume FROM"
                                 " (SELECT balance FROM east UNION ALL SELECT balance FROM west) AS halves"),
        "public.mixed": ("200 milliseconds",
                         "SELECT sum(balance) AS total, sum(abs(balance)) AS volume FROM (SELECT balance FROM east"
                         " UNION ALL SELECT balance FROM accounts WHERE id % 2 = 1) AS halves"),
    }
    AUDITED = ("public.diamond", "public.mixed")
    EXPECTED_ERRORS = ("57P",)  # SQLSTATEs, by their beginnings

    def __init__(self, db, pause=0.005):
        self.cluster, self.name, self.pause = db.cluster, db.name, pause
        self.faults = []
        self.steps = [self.transfer, self.transfer, self.meddle, self.audit]
        self.kills = KILLS
        db.execute(f"""
            CREATE TABLE branches AS SELECT id, id % 5 AS region FROM generate_series(0, 49) AS id;
            CREATE TABLE accounts AS SELECT id, id % 50 AS branch, 0 AS balance
                FROM generate_series(1, {ACCOUNTS}) AS id;
            ALTER TABLE branches ADD PRIMARY KEY (id);
            ALTER TABLE accounts ADD PRIMARY KEY (id);
            CREATE INDEX ON accounts (branch)""")
        for name, (lag, query) in self.MODELS.items():
            db.define(name, query, target_lag=lag)
        db.apply()

    def connect(self):
        return self.cluster.connect(self.name)

    def transfer(self, db):
        amount = random.randint(1, 100)
        first, second = sorted(random.sample(range(1, ACCOUNTS + 1), 2))
        with db.connection.transaction(force_rollback=random.random() < 0.05):
            db.execute("UPDATE accounts SET balance = balance - %s WHERE id = %s", amount, first)
            db.execute("UPDATE accounts SET balance = balance + %s WHERE id = %s", amount, second)

    def meddle(self, db):
        time.sleep(0.2)
        db.execute("UPDATE branches SET region = %s WHERE id = %s", random.randrange(5), random.randrange(50))
        db.refresh(random.choice(list(self.MODELS)))

    def audit(self, db):
        for model in self.AUDITED:
            if total := db.value(f"SELECT total FROM {model}"):
                self.faults.append(f"{model} showed a total of {total}")

    def _repeat(self, step, stop):
        """Being killed is expected; any other error is a fault."""
        while not stop.is_set():
            db = None
            try:
                with self.connect() as db:
                    db.execute("SET application_name = load")
                    while not stop.wait(self.pause):
                        step(db)
            except psycopg.Error as error:
                if db is not None and error.sqlstate and not error.sqlstate.startswith(self.EXPECTED_ERRORS):
                    self.faults.append(f"{step.__name__}: {error}")
                stop.wait(0.05)

    @contextmanager
    def load(self):
        stop = threading.Event()
        threads = [threading.Thread(target=self._repeat, args=(step, stop)) for step in self.steps]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def check(self):
        """With the load stopped: the worker alone must bring every model to its query, incrementally."""
        assert self.faults == []
        with self.connect() as db:
            wait_until_current(db, *self.MODELS)
            for name, (_, query) in self.MODELS.items():
                assert_followed(db, name, query)


def _pick(db, victim):
    def candidates():
        if victim == "backend":
            return db.column("SELECT pid FROM pg_stat_activity WHERE application_name = 'load'")
        return processes(db, victim)

    return random.choice(wait_until(candidates, f"a {victim} to kill"))


def _is_broken(db):
    with suppress(psycopg.Error):
        return not db.value("SELECT true")
    return True


def _has_exited(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    return True


def terminate(db, victim):
    db.execute("SELECT pg_terminate_backend(%s)", _pick(db, victim))


def crash_process(db, pid):
    """The postmaster answers by restarting every process."""
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: _is_broken(db), "the server to notice")
        db.cluster.wait_until_ready()


def crash(db, victim):
    crash_process(db, _pick(db, victim))


def crash_server(db, how):
    if how == "postmaster":
        pids = db.column("SELECT pid FROM pg_stat_activity")
        db.cluster.postmaster.kill()
        db.cluster.postmaster.wait()
        db.close()
        wait_until(lambda: all(map(_has_exited, pids)), "the orphans to exit")
        wait_until(lambda: _starts(db.cluster), "the server to start")
    else:
        db.cluster.restart(how)


def _starts(cluster):
    """It refuses while any process of the old server is left."""
    with suppress(RuntimeError):
        return cluster.start()


KILLS = [(terminate, "worker"), (crash, "worker"), (terminate, "backend"), (crash, "backend"),
         (terminate, "launcher"), (crash_server, "immediate"), (crash_server, "postmaster"), (crash_server, "fast")]


def kill_under_load(bank, count):
    """Takes the kinds of kill in turn, each at a random moment after the worker has got going again."""
    with bank.load():
        for kill, victim in itertools.islice(itertools.cycle(bank.kills), count):
            with bank.connect() as db:
                wait_until_current(db, "public.east")
                time.sleep(random.uniform(0, 0.1))
                kill(db, victim)
    bank.check()
