"""Cases in the format of test/cases/refresh.sql, and what it takes to pass one."""
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import psycopg

MODEL = "subject"  # the name under which a case's model is deployed
STATEMENT_TIMEOUT = "120s"


def at_test_clock(query):
    """The query with the time that its model would read, if a test has set one."""
    instant = "coalesce(nullif(current_setting('managed_models.test_clock', true), '')::timestamptz, now())"
    casts = {"current_date": "::date", "localtimestamp": "::timestamp", "localtime": "::time"}
    clock = r"\b(now\(\)|transaction_timestamp\(\)|(?:current_date|current_timestamp|localtimestamp|localtime)\b)"
    return re.sub(clock, lambda word: instant + casts.get(word[0], ""), query)


class Failure(NamedTuple):
    kind: str  # failures of one kind are presumed to have one cause
    detail: str = ""


@dataclass
class Case:
    title: str
    incremental: bool = True
    setup: list = field(default_factory=list)  # statements
    query: str = ""
    steps: list = field(default_factory=list)  # lists of statements

    def __str__(self):
        lines = [f"-- case: {self.title}", f"-- expect: {'incremental' if self.incremental else 'any'}", "-- setup"]
        lines += [f"{statement};" for statement in self.setup] + ["-- model", self.query]
        for step in self.steps:
            lines += ["-- step", *(f"{statement};" for statement in step)]
        return "\n".join(lines) + "\n"


def read_cases(path):
    cases = []
    pieces = re.split(r"^-- (case:|expect:|setup$|model$|step$)", path.read_text(), flags=re.MULTILINE)
    for marker, text in zip(pieces[1::2], map(str.strip, pieces[2::2])):
        if marker == "case:":
            cases.append(Case(text))
        elif marker == "expect:":
            cases[-1].incremental = {"incremental": True, "any": False}[text]
        elif marker == "setup":
            cases[-1].setup.append(text)
        elif marker == "model":
            cases[-1].query = text
        else:
            cases[-1].steps.append([text])
    return cases


class Session:
    """A new database, whose connection comes back after a crash."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.db = cluster.create_database()
        self.db.execute(f"ALTER DATABASE {self.db.name} SET statement_timeout = '{STATEMENT_TIMEOUT}'")
        self._reconnect()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.db.close()
        self.cluster.drop_database(self.db.name)

    def _reconnect(self):
        self.db.close()
        self.cluster.wait_until_ready()
        self.db = self.cluster.connect(self.db.name)

    def run(self, statements):
        for statement in statements:
            self.db.execute(str(statement))

    def attempt(self, action, *arguments):
        """What action returns, or the Failure that stands for its error."""
        try:
            return action(*arguments)
        except psycopg.Error as error:
            if not self.db.connection.broken:
                self.db.execute("ROLLBACK")
                return Failure(f"error {error.sqlstate}: {_without_names(error.diag.message_primary)}", str(error))
        detail = self.cluster.log()[-2000:]
        self._reconnect()
        return Failure("crash", detail)

    def define(self, name, case):
        self.db.define(name, case.query, refresh_mode="INCREMENTAL" if case.incremental else "AUTO")

    def compare(self, name, case):
        difference = self.db.difference(name, at_test_clock(case.query))
        return Failure("wrong rows", difference) if difference else None

    def refresh_and_compare(self, name, case):
        result = self.db.refresh(name)
        if case.incremental and result["action"] not in ("INCREMENTAL", "NO_DATA"):
            reason = self.db.value("SELECT reason FROM managed.refresh_history WHERE model = %s "
                                   "ORDER BY started_at DESC LIMIT 1", result["model"])
            return Failure(f"{result['action']}: {_without_names(reason)}", reason or "")
        return self.compare(name, case)


def _without_names(message):
    return re.sub(r'"[^"]*"|[\w.]*\d[\w.]*|(\w+\.)?' + MODEL, "_", message or "")[:120]


def run_case(cluster, case):
    """Returns the first Failure, or None."""
    def run():
        session.run(case.setup)
        session.define(MODEL, case)
        session.db.apply()
        failure = session.compare(MODEL, case)
        for step in case.steps:
            if not failure:
                session.run(step)
                failure = session.refresh_and_compare(MODEL, case)
        return failure

    with Session(cluster) as session:
        return session.attempt(run)
