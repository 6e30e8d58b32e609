"""What the tests of the background workers share."""
from .database import wait_until

FAST = "100 milliseconds"


def status(db, model, column="state", environment="prod"):
    return db.value(f"SELECT {column} FROM managed.status WHERE model = %s AND environment = %s", model, environment)


def wait_for_state(db, model, state):
    wait_until(lambda: status(db, model) == state, f"{model} to be {state}")


def wait_until_current(db, *models):
    """Until each has a data timestamp later than everything committed so far."""
    now = db.value("SELECT clock_timestamp()")
    for model in models:
        db.wait_until("SELECT data_timestamp > %s FROM managed.status WHERE model = %s AND environment = 'prod'",
                      now, model)


def scheduled(db, model, column="action"):
    return db.column(f"SELECT {column} FROM managed.refresh_history WHERE model = %s AND trigger = 'SCHEDULED'", model)


def assert_followed(db, model, query):
    """The worker has brought the model to its query, and only ever from the changes."""
    db.assert_equal(model, query)
    assert set(scheduled(db, model)) == {"INCREMENTAL"}, scheduled(db, model, "(action, reason, error)")


def problems(db):
    """The detail and the hint of each check of health() that fails, by name."""
    return {name: f"{detail}\n{hint}" for name, detail, hint in
            db.rows("SELECT name, detail, hint FROM managed.health() WHERE NOT ok")}


def processes(db, role="worker", database=None):
    return db.column("SELECT pid FROM pg_stat_activity WHERE backend_type = %s AND datname IS NOT DISTINCT FROM %s",
                     f"managed_models {role}", None if role == "launcher" else database or db.name)


class Gate:
    """gated(v) returns v, but not while the gate is shut: a slow model that takes no time when it need not."""

    def __init__(self, db):
        self.db = db
        db.execute("""
            CREATE SEQUENCE gate MINVALUE 0;
            CREATE FUNCTION gated(v bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
            BEGIN
                WHILE pg_sequence_last_value('public.gate') = 0 LOOP PERFORM pg_sleep(0.02); END LOOP;
                RETURN v;
            END $$""")

    def shut(self):
        self.db.execute("SELECT setval('gate', 0)")

    def open(self):
        self.db.execute("SELECT setval('gate', 1)")

    def waiting(self):
        return self.db.column(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")

    def wait_for(self, count=1):
        """The processes at the gate, once there are that many."""
        return wait_until(lambda: pids if len(pids := self.waiting()) >= count else None, "a refresh at the gate")
