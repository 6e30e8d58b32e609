"""One connection in autocommit mode, and what tests most often ask through it."""
import itertools
import time
from collections import Counter

import psycopg

_role_numbers = itertools.count(1)


def wait_until(condition, what="the condition", timeout=60):
    """Polls until condition() is true, and returns its value.  The timeout only ends a hang."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


class Database:
    """Statements take psycopg's %s parameters; without parameters, several may be sent at once."""

    def __init__(self, cluster, name, user):
        self.cluster = cluster
        self.name = name
        self.user = user
        self.notices = []
        self._others = []
        self.connection = psycopg.connect(host=cluster.host, port=cluster.port, dbname=name, user=user,
                                          autocommit=True, prepare_threshold=None, client_encoding="UTF8")
        self.connection.add_notice_handler(self._keep_notice)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _keep_notice(self, notice):
        headline = f"{notice.severity_nonlocalized}: {notice.message_primary}"
        parts = (headline, notice.message_detail, notice.message_hint)
        self.notices.append("\n".join(part for part in parts if part))

    def close(self):
        for other in self._others:
            other.close()
        self.connection.close()

    def connect(self, user=None):
        """Another connection to this database, closed with this one."""
        self._others.append(self.cluster.connect(self.name, user or self.user))
        return self._others[-1]

    def create_role(self, prefix="role", member=True):
        """Creates a login role and returns its name, which is unique because tests share clusters."""
        name = f"{prefix}_{next(_role_numbers)}"
        self.execute(f"CREATE ROLE {name} LOGIN {'IN ROLE managed_models_user' if member else ''}")
        return name

    def execute(self, sql, *parameters):
        return self.connection.execute(sql, parameters or None)

    def rows(self, sql, *parameters):
        return self.execute(sql, *parameters).fetchall()

    def dicts(self, sql, *parameters):
        cursor = self.execute(sql, *parameters)
        return [dict(zip((column.name for column in cursor.description), row)) for row in cursor]

    def column(self, sql, *parameters):
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        """The first column of the first row, or None if there are no rows."""
        row = self.execute(sql, *parameters).fetchone()
        return row[0] if row else None

    def error(self, sql, *parameters):
        """The psycopg.Error that the statement must raise."""
        try:
            self.execute(sql, *parameters)
        except psycopg.Error as error:
            return error
        raise AssertionError(f"no error from: {sql}")

    def wait_until(self, sql, *parameters, timeout=60):
        """Polls until the query's value is true."""
        return wait_until(lambda: self.value(sql, *parameters), sql, timeout)

    def define(self, name, query, target_lag="1 hour", refresh_mode="INCREMENTAL", initialize="ON_CREATE"):
        """Defines a managed model, and returns its qualified name."""
        return self.value("SELECT managed.create_model(%s::text, %s::text, %s::text, %s::text, %s::text)",
                          name, query, target_lag, refresh_mode, initialize)

    def apply(self, environment="prod"):
        return self.dicts("SELECT * FROM managed.apply(%s)", environment)

    def deploy(self, name, query, **properties):
        """Defines a managed model, applies it to prod, and returns its qualified name."""
        name = self.define(name, query, **properties)
        self.apply()
        return name

    def refresh(self, model, environment="prod", force_full=False):
        """Refreshes a model, and returns its own row of the result."""
        return self.dicts("SELECT * FROM managed.refresh(%s, %s, %s)", model, environment, force_full)[-1]

    def bag(self, query):
        """A query's rows as text, counted."""
        return Counter(self.column(f"SELECT ROW(bag.*)::text FROM (\n{query}\n) AS bag"))

    def difference(self, relation, query):
        """Describes how a relation's rows differ from a query's; empty if they do not."""
        surplus = self.rows(f"""
            SELECT sum(weight), image FROM (
                SELECT 1 AS weight, ROW(stored.*)::text COLLATE "C" AS image FROM {relation} AS stored
                UNION ALL
                SELECT -1, ROW(answer.*)::text COLLATE "C" FROM (\n{query}\n) AS answer
            ) AS both_sides
            GROUP BY image HAVING sum(weight) <> 0 ORDER BY image LIMIT 20""")
        return "\n".join(f"{'unexpected' if count > 0 else 'missing'} {abs(count)} x {row}" for count, row in surplus)

    def assert_equal(self, relation, query):
        difference = self.difference(relation, query)
        assert not difference, f"{relation} differs from its query:\n{difference}"

    def assert_refresh(self, model, query, action="INCREMENTAL"):
        """Refreshes a model in prod, and checks its rows and the action (one, or a tuple of those allowed)."""
        result = self.refresh(model)
        self.assert_equal(model, query)
        allowed = (action,) if isinstance(action, str) else action
        assert result["action"] in allowed, f"{model} was refreshed as {result['action']}, not {action}"
        return result
